"""The tables and summary of a run, and reading them back. See docs/results-folder.md."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from fedfair.config.run import DEFAULT_CLIENT, RunConfig
from fedfair.config.sources import read_toml
from fedfair.plugins import short_name
from fedfair.storage.files import file_name, write_csv, write_json
from fedfair.storage.results import read_summary

CELL_KEYS = ["strategy", "partition", "client"]
NAMED_COLUMNS = {"leaver": "members", "client": "members", "group": "groups"}
"""The columns that hold names, and the list in summary.json that their `*_id` columns point into."""
_NOT_FIGURES = {"format", "kind", "metric", "notes", "members", "sites", "deployed", "groups", "favourable", "versions"}
_NOT_FIGURES |= {"options", "cautions"}
_TABLES = ("clients", "rounds", "partition")
_OPTIONAL_TABLES = ("groups", "leaving")


@dataclass(frozen=True)
class RunRecord:
    """One simulation's results."""

    path: Path
    summary: dict[str, Any] = field(repr=False)
    config: dict[str, Any] = field(repr=False)
    clients: pd.DataFrame = field(repr=False)
    rounds: pd.DataFrame = field(repr=False)
    partition: pd.DataFrame = field(repr=False)
    """Each client's examples, counted by class."""
    groups: pd.DataFrame = field(repr=False)
    """How each client's groups fare; empty without a sensitive column."""
    leaving: pd.DataFrame = field(repr=False)
    """The others' scores without each member that `leave` named; empty if it named none."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a finished run."""
        summary = read_summary(folder)
        # A CSV cannot tell the member "007" from 7, or "NA" from nothing; the summary can.
        tables = {name: _read_csv(folder / f"{name}.csv") for name in _TABLES}
        for table in tables.values():
            table["client"] = summary["members"] * (len(table) // len(summary["members"]))
        for name in _OPTIONAL_TABLES:
            path = folder / f"{name}.csv"
            tables[name] = table = _read_csv(path) if path.exists() else pd.DataFrame()
            for column, names in NAMED_COLUMNS.items():
                if column in table:
                    table[column] = [summary[names][number] for number in table[f"{column}_id"]]
        return cls(folder, summary, read_toml(folder / "config.toml"), **tables)

    def save(self) -> None:
        """Write the tables, and then the summary."""
        for name in (*_TABLES, *_OPTIONAL_TABLES):
            if len(table := getattr(self, name)):
                write_csv(self.path / f"{name}.csv", table)
        write_json(self.path / "summary.json", self.summary)

    def row(self) -> dict[str, Any]:
        """This run's row of comparison.csv."""
        cell = {key: self.config[key] for key in (*CELL_KEYS, "seed")}
        figures = {key: value for key, value in self.summary.items() if key not in _NOT_FIGURES}
        flat = pd.json_normalize(figures, sep="_").to_dict("records")[0]
        names = {key: short_name(cell[key]) for key in CELL_KEYS}
        names["strategy"] = f"{names['strategy']} {self.config.get('variant', '')}".strip()
        return cell | names | {str(key): np.nan if value is None else value for key, value in flat.items()}


def run_name(config: RunConfig) -> str:
    """The name of a run's folder within a comparison."""
    words = [short_name(config.strategy), config.variant, short_name(config.partition)]
    if config.client != DEFAULT_CLIENT:
        words.append(short_name(config.client))
    return "-".join([*map(file_name, filter(None, words)), f"seed{config.seed}"])


def _read_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, engine="pyarrow")  # the engine that reads every float back exactly
