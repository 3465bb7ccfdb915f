"""What a purchase buys, measured on held-out rows that no method has seen."""

from collections.abc import Callable
from math import nan

import numpy as np
import pandas as pd

from fedfair.acquisition.influence import decisions
from fedfair.acquisition.problem import Problem, Purchase, Rows
from fedfair.data.dataset import FEWEST_PEOPLE
from fedfair.metrics.gaps import METRIC_RATES, Contrast, gap, group_rates, reportable, tally
from fedfair.randomness import generator
from fedfair.vectors import Floats, Ints

_STEPS = 10
_RESAMPLES = 2000


def stratified_hold_out(labels: Ints, groups: Ints, share: float, seed: int) -> tuple[Ints, Ints]:
    """Training and held-out row numbers, with each group and label shared between them in proportion."""
    shuffled = generator(seed, "held-out rows").permutation(len(labels))
    ordered = shuffled[np.lexsort((groups[shuffled], labels[shuffled]))]
    held = np.diff(np.floor(share * np.arange(len(labels) + 1))) > 0
    return np.sort(ordered[~held]), np.sort(ordered[held])


def follow(
    problem: Problem, purchase: Purchase, held_out: Rows, seed: int, chances: Callable[[int], Floats]
) -> tuple[pd.DataFrame, Floats, Floats]:
    """The figures at evenly spaced points of `purchase`, and the held-out decisions before and after it."""
    points = []
    before: Floats = np.empty(0)
    for count in np.unique(np.linspace(0, len(purchase.rows), _STEPS + 1).round().astype(int)):
        probabilities = chances(count)
        soft_gap = gap(probabilities, held_out.labels == 1, held_out.groups, problem.privileged, problem.metric)
        after = decisions(probabilities)
        before = before if count else after
        figures = compare(
            before, after, held_out, problem.privileged, problem.metric, seed, balanced=problem.is_balanced
        )
        points.append({"acquired": count, **figures, "soft_gap": nan if np.isnan(figures["gap"]) else soft_gap})
    return pd.DataFrame(points), before, after


def compare(
    before: Floats, after: Floats, rows: Rows, privileged: int | None, metric: str, seed: int, *, balanced: bool = False
) -> dict[str, float]:
    """The gap and accuracy of the decisions `after`, and their change from `before`, with 95% intervals.

    `lead` is how far the side that was ahead before is ahead after: below zero, the bias has changed sides.

    Rows alike in group, label and both decisions are interchangeable, so resampling their counts is the
    paired bootstrap of the rows, at a cost that does not grow with the table.
    """
    counts = np.zeros((rows.groups.max() + 2, 2, 2, 2))  # the spare last group takes code -1
    np.add.at(counts, (rows.groups, rows.labels, before.astype(int), after.astype(int)), 1)
    total = len(rows.labels)
    drawn = generator(seed, "bootstrap").multinomial(total, counts.ravel() / total, size=_RESAMPLES)
    stack = np.concatenate([counts[None], drawn.reshape(-1, *counts.shape)])
    tallies = stack.sum(axis=-1), stack.sum(axis=-2)
    contrasts = [reportable(cells[0, :-1], privileged, metric) for cells in tallies]
    gaps = list(map(_values, contrasts, tallies, strict=True))
    accuracies = [_accuracies(cells.sum(axis=1), balanced) for cells in tallies]
    return (
        _with_interval("gap", gaps[1])
        | _with_interval("accuracy", accuracies[1])
        | _with_interval("narrowed", np.abs(gaps[0]) - np.abs(gaps[1]))
        | _with_interval("accuracy_change", accuracies[1] - accuracies[0])
        | _with_interval("lead", np.sign(gaps[0][0]) * _values(contrasts[0], tallies[1]))
    )


def every_gap(before: Floats, after: Floats, rows: Rows, privileged: int | None, seed: int) -> pd.DataFrame:
    """One row for each of the four gaps: before, after, and how much narrower it is, with its 95% interval."""
    lines = []
    for metric in METRIC_RATES:
        first, last = (compare(before, each, rows, privileged, metric, seed) for each in (before, after))
        narrowed = {key: value for key, value in last.items() if key.startswith("narrowed")}
        lines.append({"metric": metric, "before": first["gap"], "after": last["gap"], **narrowed})
    return pd.DataFrame(lines)


def rates_by_group(before: Floats, after: Floats, rows: Rows) -> pd.DataFrame:
    """Each group's rates before and after, with the held-out rows behind them. `group` is a code."""
    first, last = (tally(decided, rows.labels == 1, rows.groups) for decided in (before, after))
    tables = [
        pd.DataFrame(
            {
                "group": np.arange(len(first)),
                "rate": rate,
                "rows": first.sum(axis=(1, 2)).astype(int),
                "before": _shown_rates(first, rate),
                "after": _shown_rates(last, rate),
            }
        )
        for rate in dict.fromkeys(rate for rates in METRIC_RATES.values() for rate in rates)
    ]
    return pd.concat(tables, ignore_index=True)


def _accuracies(confusions: Floats, balanced: bool) -> Floats:
    """For each table of counts by (label, decision)."""
    right, rows = confusions.diagonal(axis1=1, axis2=2), confusions.sum(axis=2)
    if balanced:
        return np.asarray(np.nanmean(right / np.where(rows > 0, rows, nan), axis=1))
    return np.asarray(right.sum(axis=1) / rows.sum(axis=1))


def _shown_rates(cells: Floats, rate: str) -> Floats:
    rates, rows = group_rates(cells, rate)
    return np.where(rows >= FEWEST_PEOPLE, rates, nan)


def _values(contrast: Contrast | None, tallies: Floats) -> Floats:
    return np.full(len(tallies), nan) if contrast is None else contrast.values(tallies)


def _with_interval(name: str, observed_then_resampled: Floats) -> dict[str, float]:
    observed, resampled = observed_then_resampled[0], observed_then_resampled[1:]
    low, high = (nan, nan) if np.isnan(observed) else np.nanquantile(resampled, [0.025, 0.975])
    return {name: float(observed), f"{name}_low": float(low), f"{name}_high": float(high)}
