"""Results as tables of text, the same in the terminal and in a report."""

import re
from collections.abc import Mapping, Sequence
from math import isnan
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from fedfair.plugins import IN_MEMORY, short_name
from fedfair.results.folders import CELL_KEYS, Run
from fedfair.results.members import Cell, cells_of
from fedfair.results.metrics import interval
from fedfair.results.units import UNITS, Unit

UNDEFINED = "–"
_HARM_MARK = "*"


class Column(NamedTuple):
    key: str
    title: str
    scale: float | Literal["score", "change"] = "score"
    """A factor; or the metric's own, for a score or for a difference between scores."""
    style: str = ""


_OVERALL = [
    Column("mean", "{metric}"),
    Column("max", "best"),
    Column("std", "spread", "change"),
    Column("pearson", "fairness", 1, ".2f"),
    Column("spearman", "Spearman", 1, ".2f"),
    Column("min_gain", "worst gain", "change", "+z"),
    Column("share_helped", "helped %", 100, ".0f"),
    Column("gap", "group gap", 100, "+z.1f"),
]
_FURTHER = [
    Column("mean_gain", "mean gain", "change", "+z"),
    Column("tuned_mean", "tuned"),
    Column("tuned_pearson", "tuned fairness", 1, ".2f"),
    Column("online_mean", "online"),
    Column("online_min", "worst online"),
    Column("online_pearson", "value to online", 1, ".2f"),
    Column("auc", "AUC", 1, ".3f"),
    Column("balanced_accuracy", "balanced accuracy"),
    Column("stop_round", "valued until round", 1, ".0f"),
]
_BY_CLIENT = [
    Column("size", "examples", 1, ",.0f"),
    Column("noise", "noise %", 100, ".0f"),
    Column("value", "value", 1, ".3f"),
    Column("standalone", "standalone"),
    Column("score", "{metric}"),
    Column("gain", "gain", "change", "+z"),
    Column("tuned", "tuned"),
    Column("online", "online"),
    Column("staleness", "staleness", 1, ".1f"),
    Column("auc", "AUC", 1, ".3f"),
    Column("balanced_accuracy", "balanced"),
    Column("gap", "group gap", 100, "+z.1f"),
    Column("acquired", "acquired", 1, ",.0f"),
]


def with_baseline(runs: Sequence[Run]) -> pd.DataFrame:
    """One row a run, and before each group a row for its standalone baseline."""
    rows = pd.DataFrame([run.row() for run in runs])
    if "standalone" in set(rows["strategy"]) or rows["standalone_mean"].isna().all():
        return rows
    spread = {f"standalone_{name}": name for name in ("mean", "min", "max", "std")}
    shared = ["partition", "client", "seed"]
    alone = rows.drop_duplicates(shared)[[*shared, *spread]].rename(columns=spread)
    return pd.concat([alone.assign(strategy="standalone"), rows], ignore_index=True)


def overall(runs: Sequence[Run], *, further: bool = False) -> pd.DataFrame:
    """One row a cell: means over its seeds, ± the 95% interval. `further` gives the second set of figures."""
    rows = pd.DataFrame([run.row() for run in runs]) if further else with_baseline(runs)
    columns = _present(_FURTHER if further else _OVERALL, rows, _unit(runs))
    for (partition, client), cells in cells_of(runs).items():
        here = (rows["partition"] == partition) & (rows["client"] == client)
        rows.loc[here & rows["strategy"].isin([cell.name for cell in cells if cell.harms]), "strategy"] += _HARM_MARK
    names = [key for key in CELL_KEYS if key == "strategy" or rows[key].nunique() > 1]
    lines = [
        {key: cell[key].iloc[0] for key in names} | {c.title: _over_seeds(cell[c.key], c) for c in columns}
        for _, group in rows.groupby(["partition", "client"], sort=False)
        for _, cell in group.groupby("strategy", sort=False)
    ]
    return pd.DataFrame(lines)


def online(runs: Sequence[Run]) -> bool:
    """Whether the runs were streamed, so that their online figures are the ones that matter."""
    return bool(runs[0].config["stream"]["slices"])


def by_client(run: Run) -> pd.DataFrame:
    """One row a client."""
    idle = [key for key in ("noise", "staleness") if not run.clients[key].any()]
    columns = _present(_BY_CLIENT, run.clients.drop(columns=idle), _unit([run]))
    cells = {c.title: [_number(value, c) for value in run.clients[c.key]] for c in columns}
    return run.clients.filter(["client", "kind"]).astype(str).assign(**cells)


def headed(cells: Mapping[tuple[str, str], list[Cell]]) -> dict[str, list[Cell]]:
    """The groups of `cells_of`, each under the words that tell it from the others."""
    varies = [len(set(side)) > 1 for side in zip(*cells, strict=True)]
    return {
        ", ".join([f"partition {partition}"] * varies[0] + [f"{client} clients"] * varies[1]): group
        for (partition, client), group in cells.items()
    }


def legend(runs: Sequence[Run]) -> str:
    """How to read `overall`."""
    unit = _unit(runs)
    return (
        f"Scores are {unit.axis}, and gains over standalone are in {unit.step}. Fairness is the Pearson correlation "
        f"between standalone and final scores ({UNDEFINED} where all are equal), and spread is the final scores' "
        f"standard deviation. {_HARM_MARK} marks a strategy that leaves some client clearly worse off than alone."
    )


def setting(runs: Sequence[Run]) -> str:
    """What was run, in a sentence or two."""
    config = runs[0].config
    partitions = ", ".join(dict.fromkeys(short_name(run.config["partition"]) for run in runs))
    seeds = len({run.config["seed"] for run in runs})
    amount = f"{config['examples']:,} examples" if "examples" in config else "their steps of play"
    return (
        f"{data_name(runs)}, {short_name(config['model'])}, {config['clients']:,} clients, {amount} "
        f"split by {partitions}, {config['rounds']:,} rounds, scored on the {config['score_on']} set. "
        + (f"With {', '.join(conditions)}. " if (conditions := _conditions(runs)) else "")
    ) + (f"Means over {seeds} seeds ± the 95% interval." if seeds > 1 else f"One seed ({config['seed']}).")


def data_name(runs: Sequence[Run]) -> str:
    """The data set, without the folders of its path."""
    return Path(runs[0].config["dataset"]).name.removeprefix(f"{IN_MEMORY}:")


def notes(runs: Sequence[Run], kind: Literal["notes", "cautions"] = "notes") -> list[str]:
    """What the runs had to say. A note is left out if an earlier run said the same, but for its figures."""
    said: list[str] = []
    for run in runs:
        known = {re.sub(r"[\d,]+", "", note) for note in said}
        said += [note for note in run.summary[kind] if re.sub(r"[\d,]+", "", note) not in known]
    return said


def _conditions(runs: Sequence[Run]) -> list[str]:
    """The settings without which two experiments' captions would look alike."""
    config = runs[0].config
    found = {f"{part}.{key}": value for part in ("noise", "drift", "stream") for key, value in config[part].items()}
    found |= {"mix": "+".join(map(short_name, config["mix"])), "drop_out": config["drop_out"]}
    found |= {"alpha": config["alpha"] * any(run.config["partition"] == "dirichlet" for run in runs)}
    options = [each for run in runs for each in run.summary["options"]]
    swept = {f"{short_name(run.config['strategy'])}.{run.config.get('variant', '').partition('=')[0]}" for run in runs}
    options = [each for each in dict.fromkeys(options) if each.partition("=")[0] not in swept]
    return [f"{key}={value}" for key, value in found.items() if value] + options


def _unit(runs: Sequence[Run]) -> Unit:
    return UNITS[runs[0].summary["metric"]]


def _present(columns: list[Column], rows: pd.DataFrame, unit: Unit) -> list[Column]:
    """The columns with something in them, in `unit`. Fairness stays, so that its being undefined is seen."""
    scales: dict[object, float] = {"score": unit.level_scale, "change": unit.scale}
    return [
        Column(c.key, c.title.format(metric=unit.name), scales[c.scale], c.style + unit.style)
        if c.scale in scales
        else c
        for c in columns
        if c.key in rows
        and (c.key, unit.name) != ("balanced_accuracy", "balanced accuracy")
        and (c.key == "pearson" or rows[c.key].notna().any())
    ]


def _number(value: float, column: Column) -> str:
    return UNDEFINED if isnan(value) else format(value * float(column.scale), column.style)


def _over_seeds(values: pd.Series, column: Column) -> str:
    mean, half_width = interval(values)
    text = _number(mean, column)
    if not isnan(half_width):
        text += " ±" + _number(half_width, column).lstrip("+-")
    known = values.count()
    return f"{text} ({known} of {len(values)} seeds)" if 0 < known < len(values) else text
