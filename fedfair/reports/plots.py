"""The figures of run and comparison reports. Each draws on the axes that it is given."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fedfair.metrics.intervals import interval, possible_range
from fedfair.metrics.verdicts import Trials
from fedfair.plugins import short_name
from fedfair.storage.runs import RunRecord

_MOST_CLIENTS = 30
_MOST_NAMED = 12
_MOST_POINTS = 2_000
_ALONE = "#7a8294"
_HARM = "#c0261a"


def partition(axes: Axes, run: RunRecord) -> None:
    """Each client's examples, stacked by class."""
    counts = run.partition.iloc[_shown(run)].set_index("client").fillna(0)
    if counts.shape[1] > 20:
        counts = counts.sum(axis=1).to_frame("all")
    colours = colormaps["tab10" if counts.shape[1] <= 10 else "tab20"]
    names, tops = [short_label(name) for name in counts.index], counts.cumsum(axis=1).to_numpy()
    edges = np.arange(len(names) + 1) - 0.5
    for index in reversed(range(counts.shape[1])):  # one shape a class, drawn far quicker than bars
        label = short_label(str(counts.columns[index]).removeprefix("class "))
        axes.stairs(tops[:, index], edges, fill=True, color=colours(index), label=label)
    axes.vlines(edges, 0, tops.max(), color="white", linewidth=2)
    axes.set_xticks(range(len(names)), names, rotation=90 if sum(map(len, names)) > 30 else 0)
    axes.set(xlabel="client", ylabel="examples")
    legend(axes, "class")


def over_rounds(axes: Axes, run: RunRecord, column: str, label: str, scale: float = 1) -> None:
    """One line a client for a column of rounds.csv."""
    by_round = run.rounds[column].to_numpy().reshape(-1, len(run.clients))[:, _shown(run)] * scale
    taken = np.flatnonzero(~np.isnan(by_round).all(axis=1))
    taken = taken[_evenly(len(taken), _MOST_POINTS)]
    names = run.clients["client"].iloc[_shown(run)]
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(names)))
    named = set(_evenly(len(names), _MOST_NAMED))
    for index, name in enumerate(names):
        axes.plot(
            taken + 1,
            by_round[taken, index],
            color=colours[index],
            linewidth=1.2,
            marker="." if len(taken) < 3 else "",
            label=short_label(name) if index in named else None,
        )
    axes.set(xlabel="round", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(axes, "client")


def p_values(axes: Axes, run: RunRecord) -> None:
    """A stopping test's p-value in each round, and its level if the strategy has an `alpha`."""
    axes.plot(run.rounds.groupby("round")["p_value"].first().dropna(), marker="o", label="p-value")
    if alpha := run.config.get(short_name(run.config["strategy"]), {}).get("alpha"):
        axes.axhline(alpha, color=_ALONE, linestyle="--", label="α")
    axes.set(xlabel="round", ylabel="p-value", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(axes)


def mean_curves(axes: Axes, strategies: Sequence[Trials]) -> None:
    """Each strategy's mean score by round, with the standalone baseline's."""
    unit = strategies[0].unit
    for index, trials in enumerate(strategies):
        rounds = pd.concat([run.rounds for run in trials.runs])
        curves = rounds.groupby("round")[["score", "standalone"]].mean() * unit.level_scale
        shape = marker(index) if curves["score"].count() < 20 else ""
        axes.plot(curves["score"].dropna(), color=colour(index), marker=shape, ms=4, label=short_label(trials.name))
    if all(trials.name != "standalone" for trials in strategies) and curves["standalone"].count():
        axes.plot(curves["standalone"].dropna(), color=_ALONE, linestyle="--", label="standalone")
    axes.set(xlabel="round", ylabel=f"mean {unit.axis}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(axes)


def against_standalone(axes: Axes, strategies: Sequence[Trials]) -> None:
    """Each client's final score against its standalone one."""
    unit = strategies[0].unit
    for index, trials in enumerate(strategies):
        clients = pd.concat([run.clients[["standalone", "score"]] for run in trials.runs])
        alone, joined = clients.iloc[_evenly(len(clients), _MOST_POINTS)].to_numpy().T * unit.level_scale
        axes.plot(alone, joined, marker(index), color=colour(index), ms=5, alpha=0.7, label=short_label(trials.name))
    axes.axline((alone.max(), alone.max()), slope=1, color=_ALONE, linestyle="--", label="no gain")
    axes.set(xlabel=f"standalone {unit.axis}", ylabel=f"final {unit.axis}")
    legend(axes)


def fairness_against_score(axes: Axes, strategies: Sequence[Trials]) -> None:
    """What fairness costs."""
    unit = strategies[0].unit
    _fairness_against(axes, strategies, "mean", unit.level_scale, f"mean {unit.axis}")


def fairness_against_spread(axes: Axes, strategies: Sequence[Trials]) -> None:
    """Fairness against equality."""
    unit = strategies[0].unit
    _fairness_against(axes, strategies, "std", unit.scale, f"spread of scores ({unit.step})")


def _fairness_against(axes: Axes, strategies: Sequence[Trials], column: str, scale: float, label: str) -> None:
    """A strategy whose fairness is undefined is a line."""
    harmful, sweeps = [], defaultdict(list)
    for index, trials in enumerate(strategies):
        across, up = (f"online_{key}" if trials.is_online and key != "mean" else key for key in (column, "pearson"))
        (x, x_error), (y, y_error) = interval(trials.figures[across] * scale), interval(trials.figures[up])
        sweeps[trials.runs[0].config["strategy"]].append((x, y))
        if np.isnan(y):
            axes.axvline(x, color=colour(index), linestyle=":", label=short_label(trials.name))
            if trials.harms:
                axes.axvline(x, color=_HARM, linewidth=7, alpha=0.2)
        else:
            # An interval over few seeds can reach where no such figure lies.
            low, high = sorted(np.multiply(possible_range(column, trials.runs[0].summary["metric"]), scale))
            bars = np.minimum(y_error, [[1 + y], [1 - y]]).clip(0), np.minimum(x_error, [[x - low], [high - x]]).clip(0)
            axes.errorbar(x, y, *bars, marker(index), color=colour(index), capsize=3, label=short_label(trials.name))
            if trials.harms:
                harmful.append((x, y))
    for points in sweeps.values():  # the variants of one strategy, such as its values of β
        axes.plot(*np.transpose(points), color=_ALONE, linewidth=0.8, zorder=0)
    if harmful:
        axes.plot(*np.transpose(harmful), "x", color=_HARM, ms=13, mew=1.5, zorder=3, label="harms a member")
    bottom, _ = axes.get_ylim()
    axes.set(xlabel=label, ylabel="fairness (Pearson)", ylim=(max(-1.05, min(0, bottom)), 1.05))
    legend(axes)


def colour(index: int) -> tuple[float, float, float, float]:
    """tab20's strong colours, then its pale ones."""
    return colormaps["tab20"]((2 * index + index // 10) % 20)


def marker(index: int) -> str:
    """Shapes tell strategies apart in black and white."""
    return "os^Dv<>P*h"[index % 10]


def _shown(run: RunRecord) -> list[int]:
    return _evenly(len(run.clients), _MOST_CLIENTS)


def _evenly(count: int, most: int) -> list[int]:
    return [round(place) for place in np.linspace(0, count - 1, min(count, most))]


def short_label(name: object) -> str:
    """A name that fits in a figure."""
    text = str(name)
    # A legend hides a label that starts with an underscore; a zero-width space keeps it.
    text = text if len(text) <= 24 else f"{text[:13]}…{text[-10:]}"
    return f"\u200b{text}" if text.startswith("_") else text


def legend(axes: Axes, title: str | None = None) -> None:
    """Beside the axes, where it hides nothing."""
    axes.legend(title=title, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, handlelength=1.2)
