"""Results as tables of text, the same in the terminal and in a report."""

from collections.abc import Sequence
from math import isnan
from typing import NamedTuple

import pandas as pd

from fedfair.results.folders import CELL_KEYS, Run
from fedfair.results.metrics import interval

UNDEFINED = "–"
LEGEND = (
    "Accuracy is in percent, and gains over standalone in points. Fairness is the Pearson correlation between "
    f"standalone and final accuracy ({UNDEFINED} where all are equal). Spread is their standard deviation."
)


class Column(NamedTuple):
    key: str
    title: str
    scale: float = 100
    style: str = ".1f"


_OVERALL = [
    Column("mean", "accuracy"),
    Column("max", "best"),
    Column("std", "spread"),
    Column("pearson", "fairness", 1, ".2f"),
    Column("spearman", "Spearman", 1, ".2f"),
    Column("min_gain", "worst gain", style="+.1f"),
    Column("share_helped", "helped %", style=".0f"),
    Column("gap", "group gap", style="+.1f"),
]
_FURTHER = [
    Column("mean_gain", "mean gain", style="+.1f"),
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
    Column("noise", "noise %", style=".0f"),
    Column("value", "value", 1, ".3f"),
    Column("standalone", "standalone"),
    Column("score", "accuracy"),
    Column("gain", "gain", style="+.1f"),
    Column("tuned", "tuned"),
    Column("online", "online"),
    Column("staleness", "staleness", 1),
    Column("auc", "AUC", 1, ".3f"),
    Column("balanced_accuracy", "balanced"),
    Column("gap", "group gap", style="+.1f"),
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
    columns = _present(_FURTHER if further else _OVERALL, rows)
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
    columns = _present(_BY_CLIENT, run.clients.drop(columns=idle))
    cells = {c.title: [_number(value, c) for value in run.clients[c.key]] for c in columns}
    return pd.DataFrame({"client": run.clients["client"].astype(str)} | cells)


def setting(runs: Sequence[Run]) -> str:
    """What was run, in a sentence or two."""
    config = runs[0].config
    partitions = ", ".join(dict.fromkeys(run.config["partition"] for run in runs))
    seeds = len({run.config["seed"] for run in runs})
    return (
        f"{config['dataset']}, {config['model']}, {config['clients']:,} clients, {config['examples']:,} examples "
        f"split by {partitions}, {config['rounds']:,} rounds, scored on the {config['score_on']} set. "
    ) + (f"Means over {seeds} seeds ± the 95% interval." if seeds > 1 else f"One seed ({config['seed']}).")


def notes(runs: Sequence[Run]) -> list[str]:
    """What the runs had to say, once each."""
    return list(dict.fromkeys(note for run in runs for note in run.summary["notes"]))


def _present(columns: list[Column], rows: pd.DataFrame) -> list[Column]:
    """The columns with something in them. Fairness stays, so that its being undefined is seen."""
    return [c for c in columns if c.key in rows and (c.key == "pearson" or rows[c.key].notna().any())]


def _number(value: float, column: Column) -> str:
    return UNDEFINED if isnan(value) else format(value * column.scale, column.style)


def _over_seeds(values: pd.Series, column: Column) -> str:
    mean, half_width = interval(values)
    text = _number(mean, column)
    if not isnan(half_width):
        text += " ±" + _number(half_width, column).lstrip("+")
    known = values.count()
    return f"{text} ({known} of {len(values)} seeds)" if 0 < known < len(values) else text
