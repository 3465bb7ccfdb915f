"""A reproduction's numbers: ours over seeds, the published one beside it, and how ours came about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import nan
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fedfair.config.sources import merged
from fedfair.metrics.intervals import Range, bounds, interval, possible_range
from fedfair.metrics.units import unit_of
from fedfair.plugins import short_name
from fedfair.reports.tables import merged_notes
from fedfair.reproduction.cells import Cell, Holdings, SeedResult, read_holdings
from fedfair.reproduction.preset import Figure, Preset, PresetTable, dotted
from fedfair.storage.files import defined
from fedfair.storage.results import FORMAT

_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?")
_OPPOSITE = {"min": "max", "max": "min"}
_FIELDS = [
    "table",
    "row",
    "column",
    "figure",
    "mean",
    "interval",
    "low",
    "high",
    "published",
    "printed",
    "seeds",
    "notes",
]


@dataclass(frozen=True)
class Entry:
    """What one table shows of one cell."""

    row: str
    column: str
    """With its point, if it has one."""
    values: list[pd.Series]
    """For each of the table's figures, its value by seed."""
    ranges: list[Range]
    """What each figure can be."""
    printed: str
    notes: list[str]
    """How the runs differ from the paper's, and what they had to say."""

    @property
    def seeds(self) -> list[int]:
        return self.values[0].index.tolist()

    @property
    def published(self) -> list[float]:
        """The numbers in `printed`, one for each figure."""
        numbers = [float(number.replace(",", "")) for number in _NUMBER.findall(self.printed)]
        return [*numbers, *[nan] * len(self.values)][: len(self.values)]


@dataclass(frozen=True)
class Figures:
    """A preset's results, as far as its folder holds them."""

    holdings: Holdings
    entries: dict[str, list[Entry]] = field(repr=False)
    """By table, for the tables that have any."""

    @property
    def path(self) -> Path:
        return self.holdings.path

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read whatever runs have finished in a reproduction's folder."""
        held = read_holdings(folder)
        entries = {name: list(_entries(held, table)) for name, table in held.preset.tables.items()}
        return cls(held, {name: found for name, found in entries.items() if found})

    @property
    def table(self) -> pd.DataFrame:
        """One row a figure, as in results.csv."""
        rows = [
            row | {"seeds": " ".join(map(str, row["seeds"])), "notes": " ".join(row["notes"])} for row in self._rows
        ]
        return pd.DataFrame(rows, columns=_FIELDS)

    @property
    def summary(self) -> dict[str, Any]:
        """Every figure, and every cell that was skipped, has failed or is unfinished."""
        held, cells = self.holdings, self.holdings.cells
        return {
            "format": FORMAT,
            "kind": "reproduction",
            "preset": held.name,
            "quick": held.quick,
            "figures": list(map(defined, self._rows)),
            "skipped": [_named(cell, reason=cell.skipped) for cell in cells if cell.skipped],
            "failed": [_named(cell, run=run, reason=why) for cell in cells for run, why in cell.failed.items()],
            "unfinished": [_named(c) for c in cells if len(c.trials) + len(c.failed) < c.seeds and not c.skipped],
            "not_shown": [_named(c) for c in cells if c.trials and held.shown[c.row, c.column] is not c],
        }

    @property
    def _rows(self) -> Iterator[dict[str, Any]]:
        for name, entries in self.entries.items():
            for entry in entries:
                figures = self.holdings.preset.tables[name].figures
                for figure, values, possible, published in zip(
                    figures, entry.values, entry.ranges, entry.published, strict=True
                ):
                    place = name, entry.row, entry.column, figure.name
                    found = (
                        *bounds(*interval(values), possible).values(),
                        published,
                        entry.printed,
                        entry.seeds,
                        entry.notes,
                    )
                    yield dict(zip(_FIELDS, (*place, *found), strict=True))


def by_seed(trials: list[SeedResult], figure: Figure, at: str = "", section: str = "") -> pd.Series:
    """A figure in the units that it is shown in; NaN where it is undefined."""
    key, scale = f"{section}.{figure.key}".lstrip(".").replace("{at}", at), figure.scale
    if figure.level and unit_of(trials[0].summary["metric"]).level_scale < 0:  # the lowest error is the highest score
        path, dot, last = key.rpartition(".")
        key, scale = path + dot + _OPPOSITE.get(last, last), -scale
    return pd.Series({trial.config["seed"]: trial.summary.get(key) for trial in trials}, dtype=float) * scale


def shown_range(trials: list[SeedResult], figure: Figure) -> Range:
    """What a figure can be, in the units that it is shown in."""
    metric = trials[0].summary.get("metric", "accuracy")
    scale = -figure.scale if figure.level and unit_of(metric).level_scale < 0 else figure.scale
    low, high = possible_range(figure.key.removesuffix(".{at}"), metric)
    return low * scale, high * scale


def _entries(held: Holdings, table: PresetTable) -> Iterator[Entry]:
    preset = held.preset
    for row in table.rows:
        for heading in preset.columns_of(table):
            column, _, at = heading.partition("@")
            if cell := held.shown.get((preset.runs_of(row), column)):
                trials = cell.trials
                values = [by_seed(trials, figure, at, preset.rows[row].section) for figure in table.figures]
                notes = [preset.rows[row].note, preset.columns[column].note, _departures(preset, cell)]
                said = [trial.summary.get("notes", []) for trial in trials]
                notes += merged_notes(said, [row] * len(said))
                ranges = [shown_range(trials, figure) for figure in table.figures]
                yield Entry(
                    row, heading, values, ranges, table.printed(row, heading), list(filter(None, dict.fromkeys(notes)))
                )


def _departures(preset: Preset, cell: Cell) -> str:
    """How the runs' own config.toml differ from the preset, which may have changed since they were made."""
    options = {short_name(preset.method(cell.row)): preset.rows[cell.row].options}
    intended = dict(dotted(merged(preset.settings_of(cell.column), options)))
    phrases = [
        f"{key} = {_plain(trial.config[key])}" + (f" (preset: {_plain(intended[key])})" if key in intended else "")
        for key in intended | cell.changes
        for trial in cell.trials
        if key in trial.config and key != "seed" and trial.config[key] != intended.get(key)
    ]
    return f"Run with {', '.join(dict.fromkeys(phrases))}." if phrases else ""


def _plain(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _named(cell: Cell, **more: object) -> dict[str, object]:
    return {"row": cell.row, "column": cell.column, "changes": cell.changes, **more}
