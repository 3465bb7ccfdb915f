"""Results as tables of text, the same in the terminal and in a report."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from math import inf, isnan
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fedfair.data.partitions import CASES
from fedfair.metrics.differences import paired_differences
from fedfair.metrics.intervals import Z, interval, possible_range, with_interval
from fedfair.metrics.units import Unit, unit_of
from fedfair.metrics.verdicts import OWN, Groups, Trials, group_trials
from fedfair.plugins import IN_MEMORY, short_name
from fedfair.storage.runs import CELL_KEYS, GROUP_KEYS, RunRecord

UNDEFINED = "–"
_HARM_MARK, _ONLINE_MARK = "*", "†"


class Heading(NamedTuple):
    key: str
    title: str
    scale: float | Literal["score", "change"] = "score"
    """A factor; or the metric's own, for a score or for a difference between scores."""
    style: str = ""


_OVERALL = [
    Heading("mean", "{metric}"),
    Heading("max", "best"),
    Heading("std", "spread", "change"),
    Heading("pearson", "fairness", 1, ".2f"),
    Heading("agreement_value_pearson", "value to contribution", 1, ".2f"),
    Heading("agreement_reward_pearson", "reward to contribution", 1, ".2f"),
    Heading("min_gain", "worst gain", "change", "+z"),
    Heading("min_own_gain", "on own rows", "change", "+z"),
    Heading("share_helped", "helped %", 100, ".0f"),
    Heading("gap", "group gap", 100, "+z.1f"),
]
_FURTHER = [
    Heading("mean_gain", "mean gain", "change", "+z"),
    Heading("spearman", "Spearman", 1, ".2f"),
    Heading("tuned_mean", "tuned"),
    Heading("tuned_pearson", "tuned fairness", 1, ".2f"),
    Heading("online_mean", "online"),
    Heading("online_min", "worst online"),
    Heading("online_pearson", "value to online", 1, ".2f"),
    Heading("auc", "AUC", 1, ".3f"),
    Heading("balanced_accuracy", "balanced accuracy"),
    Heading("sensitivity", "sensitivity %", 100, ".1f"),
    Heading("specificity", "specificity %", 100, ".1f"),
    Heading("calibration_error", "calibration error", 1, ".3f"),
    Heading("stop_round", "valued until round", 1, ".0f"),
]
_BY_CLIENT = [
    Heading("size", "examples", 1, ",.0f"),
    Heading("noise", "noise %", 100, ".0f"),
    Heading("contribution_share", "contribution %", 100, ".1f"),
    Heading("value", "value", 1, ".3f"),
    Heading("standalone", "standalone"),
    Heading("score", "{metric}"),
    Heading("gain", "gain", "change", "+z"),
    Heading("epsilon", "ε", 1, ".2g"),
    Heading("privacy_cost", "privacy costs", "change", "z"),
    Heading("seen", "seen"),
    Heading("tuned", "tuned"),
    Heading("online", "online"),
    Heading("staleness", "staleness", 1, ".1f"),
    Heading("auc", "AUC", 1, ".3f"),
    Heading("balanced_accuracy", "balanced"),
    Heading("gap", "group gap", 100, "+z.1f"),
    Heading("acquired", "acquired", 1, ",.0f"),
]
CLIENT_DETAILS = ["balanced", "tuned", "seen", "AUC", "staleness", "online", "value", "noise %", "examples"]
"""The columns of `by_client` that a narrow window can do without, in that order."""


def with_baseline(runs: Sequence[RunRecord]) -> pd.DataFrame:
    """One row a run, and before each group a row for its standalone baseline."""
    rows = pd.DataFrame([run.row() for run in runs])
    if "standalone" in set(rows["strategy"]) or rows["standalone_mean"].isna().all():
        return rows
    spread = {f"standalone_{name}": name for name in ("mean", "min", "max", "std")}
    shared = [*GROUP_KEYS, "seed"]
    alone = rows.drop_duplicates([*shared, "model"])[[*shared, "model", *spread]].rename(columns=spread)
    is_usual = alone["model"] == short_name(runs[0].config["model"])
    alone = alone.assign(
        strategy=np.where(is_usual, "standalone", "best alone"), model=alone["model"].where(is_usual, "either")
    )
    return pd.concat([alone, rows], ignore_index=True)


def overall(runs: Sequence[RunRecord], groups: Groups | None = None, *, further: bool = False) -> pd.DataFrame:
    """One row a cell: means over its seeds, ± the 95% interval. `further` gives the second set of figures.

    A caller that has the runs' `groups` passes them, as their verdicts are slow to find.
    """
    rows = pd.DataFrame([run.row() for run in runs]) if further else with_baseline(runs)
    streamed = [Heading("online_mean", "online")] if runs[0].config["stream"]["slices"] else []
    for key, cells in (groups or group_trials(runs)).items():
        for cell in cells:
            own = (rows[CELL_KEYS] == [cell.name, *key]).all(axis=1)
            if OWN in cell.judged_on and all(OWN in run.clients for run in cell.runs):
                rows.loc[own, "min_own_gain"] = [run.clients[OWN].min() for run in cell.runs]
            if cell.is_online and not further:
                rows.loc[own, ["pearson", "std"]] = rows.loc[own, ["online_pearson", "online_std"]].to_numpy()
                rows.loc[own, "strategy"] += _ONLINE_MARK
            if cell.harms:
                rows.loc[own, "strategy"] += _HARM_MARK
    columns = _present(_FURTHER if further else [*_OVERALL, *streamed], rows, _unit(runs))
    usual = short_name(runs[0].config["model"])
    names = [key for key in CELL_KEYS if key == "strategy" or rows[key].nunique() > 1]
    if not further and (rows["model"] != usual).any():
        names.append("model")
    lines = [
        {key: cell[key].iloc[0] for key in names}
        | {c.title: _over_seeds(cell, c, runs[0].summary["metric"]) for c in columns}
        for _, group in rows.groupby(GROUP_KEYS, sort=False)
        for _, cell in group.groupby("strategy", sort=False)
    ]
    return pd.DataFrame(lines)


def brief(runs: Sequence[RunRecord], groups: Groups) -> pd.DataFrame:
    """The columns of `overall` that a choice rests on; for a stream, with the online score."""
    table, names = overall(runs, groups), [*CELL_KEYS, "model"]
    if "model" in table:
        table["model"] = table["model"].str.partition(" on ")[0]
    return table.filter(
        [*names, _unit(runs).name, "online", "best", "fairness", "worst gain", "on own rows", "group gap"]
    )


def marks_in(table: pd.DataFrame) -> str:
    """What the marks on its strategies mean."""
    meanings = {_HARM_MARK: "harms a member", _ONLINE_MARK: "fairness is of the scores during training"}
    return "  ".join(f"{mark} {words}" for mark, words in meanings.items() if mark in table["strategy"].sum())


def differences(runs: Sequence[RunRecord]) -> pd.DataFrame:
    """Each strategy minus the first, paired by seed, ± the 95% interval."""
    pairs, unit = paired_differences(runs), _unit(runs)
    pairs = pairs[pairs["against"] == pairs.groupby(GROUP_KEYS)["against"].transform("first")]
    keys = ["strategy", "against", *(key for key in GROUP_KEYS if pairs[key].nunique() > 1)]
    titles = {c.key: c.title.format(metric=unit.name) for c in (*_OVERALL, *_FURTHER)}

    def text(figure: str, mean: float, high: float) -> str:
        shown = "{:+z.2f}".format if figure == "pearson" else unit.change
        return with_interval(mean, high - mean, (-inf, inf), shown)

    lines = [
        dict(zip(keys, key, strict=True))
        | {titles[row[0]]: text(*row) for row in own[["figure", "difference", "high"]].to_numpy()}
        for key, own in pairs.groupby(keys, sort=False)
    ]
    return pd.DataFrame(lines).fillna(UNDEFINED)


def by_client(run: RunRecord) -> pd.DataFrame:
    """One row a client."""
    idle = [key for key in ("noise", "staleness") if not run.clients[key].any()]
    columns = _present(_BY_CLIENT, run.clients.drop(columns=idle), _unit([run]))
    cells = {c.title: [_number(value, c) for value in run.clients[c.key]] for c in columns}
    return run.clients.filter(["client", "kind"]).astype(str).assign(**cells)


def headed(cells: Groups) -> dict[str, list[Trials]]:
    """The groups of `group_trials`, each under the words that tell it from the others."""
    varies = [len(set(side)) > 1 for side in zip(*cells, strict=True)]
    return {
        ", ".join(compress([f"partition {partition}", f"{client} clients", condition], varies)): group
        for (partition, client, condition), group in cells.items()
    }


def legend(runs: Sequence[RunRecord]) -> str:
    """How to read `overall`."""
    unit = _unit(runs)
    online = (
        f" {_ONLINE_MARK} marks one whose rewards differ in when they come: its fairness is between values and online "
        "scores, and its spread is theirs."
    )
    return (
        f"Scores are {unit.axis}, and gains over standalone are in {unit.step}. Fairness is the Pearson correlation "
        f"between standalone and final scores ({UNDEFINED} where all are equal), and spread is the final scores' "
        f"standard deviation. A contribution is the Shapley value of a client's rows, and “to contribution” is a "
        f"correlation with it. {_HARM_MARK} marks a strategy that leaves some client clearly worse off than alone."
    ) + online * any(run.summary.get("rewards_online") for run in runs)


def setting(runs: Sequence[RunRecord]) -> str:
    """What was run, in a sentence or two."""
    config = runs[0].config
    partitions = ", ".join(dict.fromkeys(short_name(run.config["partition"]) for run in runs))
    seeds = len({run.config["seed"] for run in runs})
    scored = f"the {config['score_on']} set"
    if (folds := config.get("folds", 1)) > 1:
        scored = f"every row, in {folds} repeats that each hold out another part"
    amount = f"{_each(runs, 'examples')} examples" if "examples" in config else "their steps of play"
    model, clients, rounds = (_each(runs, key) for key in ("model", "clients", "rounds"))
    return (
        f"{data_name(runs)}, {model}, {clients} clients, {amount} "
        f"split by {partitions}, {rounds} rounds, scored on {scored}. "
        + "".join(f"{words} " for words in dict.fromkeys(run.summary.get("held_out") for run in runs) if words)
        + (f"With {', '.join(conditions)}. " if (conditions := _conditions(runs)) else "")
    ) + (f"Means over {seeds} seeds ± the 95% interval." if seeds > 1 else f"One seed ({config['seed']}).")


def data_name(runs: Sequence[RunRecord]) -> str:
    """The data set, without the folders of its path."""
    return " and ".join(dict.fromkeys(Path(run.config["dataset"]).name.removeprefix(f"{IN_MEMORY}:") for run in runs))


def _each(runs: Sequence[RunRecord], key: str) -> str:
    values = dict.fromkeys(run.config[key] for run in runs if key in run.config)
    return " or ".join(short_name(value) if isinstance(value, str) else f"{value:,}" for value in values)


def notes(runs: Sequence[RunRecord], kind: Literal["notes", "cautions"] = "notes") -> list[str]:
    """What the runs had to say."""
    return merged_notes([run.summary[kind] for run in runs], [run.row()["strategy"] for run in runs])


def merged_notes(said: Sequence[Sequence[str]], strategies: Sequence[str]) -> list[str]:
    """Each run's notes, without those that an earlier run gave but for their figures.

    A note that only some of a strategy's runs gave says in how many.
    """
    wordings: defaultdict[str, dict[int, list[str]]] = defaultdict(dict)
    for run, own in enumerate(said):
        for note in own:
            wordings[re.sub(r"[\d,]+", "", note)].setdefault(run, []).append(note)
    merged = []
    for by_run in wordings.values():
        concerned = {strategies[run] for run in by_run}
        runs = sum(strategy in concerned for strategy in strategies)
        opening = "" if len(by_run) == runs else f"In {len(by_run)} of {runs} runs: "
        merged += [opening + note for note in next(iter(by_run.values()))]
    return merged


def _varied(runs: Sequence[RunRecord]) -> set[str]:
    return {key for run in runs for key in re.findall(r"(\S+?)=", run.config.get("condition", ""))}


def _conditions(runs: Sequence[RunRecord]) -> list[str]:
    """The settings without which two experiments' captions would look alike."""
    config = runs[0].config
    found = {f"{part}.{key}": value for part in ("noise", "drift", "stream") for key, value in config[part].items()}
    if config["partition"] in CASES:  # its noise is part of it, and other partitions' runs have their own
        del found["noise.labels"]
    found |= {"mix": "+".join(map(short_name, config["mix"])), "drop_out": config["drop_out"]}
    if config.get("participation", 1) < 1:
        found["participation"] = config["participation"]
    found["epsilon"] = "/".join(f"{each:g}" for each in dict.fromkeys(config.get("epsilon", ())))
    if config.get("identities", 1) > 1:
        found["identities"] = config["identities"]
    if any(run.config["partition"] == "dirichlet" for run in runs):
        found["alpha"] = config["alpha"]
    options = [each for run in runs for each in run.summary["options"]]
    swept = {
        f"{short_name(run.config['strategy'])}.{key}"
        for run in runs
        for key in re.findall(r"(\S+?)=", run.config.get("variant", ""))
    }
    swept |= _varied(runs)
    options = [each for each in dict.fromkeys(options) if each.partition("=")[0] not in swept]
    return [f"{key}={value}" for key, value in found.items() if value and key not in swept] + options


def _unit(runs: Sequence[RunRecord]) -> Unit:
    return unit_of(runs[0].summary["metric"])


def _present(columns: list[Heading], rows: pd.DataFrame, unit: Unit) -> list[Heading]:
    """The columns with something in them, in `unit`. Fairness stays, so that its being undefined is seen."""
    scales: dict[object, float] = {"score": unit.level_scale, "change": unit.scale}
    return [
        Heading(c.key, c.title.format(metric=unit.name), scales[c.scale], c.style + unit.style)
        if c.scale in scales
        else c
        for c in columns
        if c.key in rows
        and (c.key, unit.name) != ("balanced_accuracy", "balanced accuracy")
        and (c.key == "pearson" or rows[c.key].notna().any())
    ]


def _number(value: float, column: Heading) -> str:
    return UNDEFINED if isnan(value) else format(value * float(column.scale), column.style)


def _over_seeds(rows: pd.DataFrame, column: Heading, metric: str) -> str:
    values = rows[column.key]
    mean, half_width = interval(values)
    if (error := f"{column.key}_error") in rows:  # the luck of the held-out rows, which seeds may share
        half_width = np.fmax(half_width, Z * rows[error].mean())
    if isnan(mean):
        return UNDEFINED
    text = with_interval(mean, half_width, possible_range(column.key, metric), lambda value: _number(value, column))
    return text if values.count() == len(values) else f"{text} ({values.count()} of {len(values)} seeds)"
