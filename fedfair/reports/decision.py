"""A report's first screen: for each member, whether to join under the featured strategy; as a table and a picture."""

from collections.abc import Sequence
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fedfair.metrics.intervals import bounds
from fedfair.metrics.verdicts import BETTER, NO_VERDICT, OWN, SHARED, UNCLEAR, WORSE, Trials, featured, gain_interval
from fedfair.plugins import short_name
from fedfair.reports import plots
from fedfair.reports.cards import MOST_CARDS, change_of
from fedfair.reports.findings import member_name
from fedfair.reports.tables import UNDEFINED
from fedfair.storage.runs import model_file

MOST_DRAWN = 16
_ADVICE = {BETTER: "Join", WORSE: "Do not join", UNCLEAR: "Too close to call", NO_VERDICT: "No verdict"}
_BARS = {SHARED: (0.85, "everyone's rows"), OWN: (0.4, "own rows")}


class Advice(NamedTuple):
    """A member's row of the table."""

    member: str
    verdict: str
    advice: str
    own_gain: str
    gain: str
    share: str
    model: str
    file: str
    """The model's, within its run's folder."""


def advice(trials: Trials) -> list[Advice]:
    """One row a member. There are none without a standalone baseline."""
    if "verdict" not in trials.members:
        return []
    run, unit = trials.runs[0], trials.unit
    model = (run.summary.get("model") or short_name(run.config["model"])).partition(" on ")[0]
    return [
        Advice(
            member_name(member["client"]),
            member["verdict"],
            _ADVICE[member["verdict"]],
            change_of(unit, member, OWN),
            change_of(unit, member, SHARED),
            UNDEFINED if isnan(share := member.get("contribution_share", nan)) else f"{share:.0%}",
            f"{model}, {unit.level(member['score'])}",
            f"models/{model_file(client, run.summary['members'][client])}",
        )
        for client, member in enumerate(trials.members[:MOST_CARDS].to_dict("records"))
    ]


def gains_by_member(axes: Axes, strategies: Sequence[Trials]) -> None:
    """Bars for each member's gains under the featured strategy, and a mark for its gain under each of the others."""
    best = featured(strategies)
    unit, gains = best.unit, [gain for gain in best.judged_on if f"{gain}_margin" in best.members]
    order = best.members[gains].min(axis=1).sort_values(kind="stable").index
    shown = sorted({*order[: MOST_DRAWN // 2], *order[-MOST_DRAWN // 2 :]})
    places, height = np.arange(len(shown)), 0.7 / len(gains)
    rows: list[Any] = best.members.loc[shown].to_dict("records")
    colour = plots.colour(strategies.index(best))  # as in every other figure
    for step, gain in enumerate(gains):
        figures = [bounds(*gain_interval(unit, row, gain)) for row in rows]
        mean, low, high = (np.array([each[key] for each in figures]) * unit.scale for key in ("mean", "low", "high"))
        opacity, where = _BARS[gain]
        label = plots.short_label(best.name) + f",\n{where}" * (len(gains) > 1)
        own = places + (step - (len(gains) - 1) / 2) * height
        axes.barh(own, mean, height, color=colour, alpha=opacity, label=label)
        axes.hlines(own, low, high, color="#1d2330", linewidth=0.8)
    for index, trials in enumerate(strategies):
        if trials is best or SHARED not in trials.members:
            continue
        marks = trials.members.loc[shown, SHARED] * unit.scale
        axes.plot(
            marks, own, plots.marker(index), color=plots.colour(index), ms=5, label=plots.short_label(trials.name)
        )
    axes.axvline(0, color="#1d2330", linewidth=1)
    axes.use_sticky_edges = False
    axes.set_yticks(places, [plots.short_label(member_name(row["client"])) for row in rows])
    axes.set(xlabel=f"{unit.name}: joined minus alone ({unit.step})", ylim=(len(shown) - 0.5, -0.5))
    plots.legend(axes)
