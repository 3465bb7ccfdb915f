"""Differences between strategies, paired by seed: both had the same split and the same first model."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from fedfair.metrics.intervals import interval
from fedfair.metrics.verdicts import group_trials
from fedfair.storage.runs import GROUP_KEYS, RunRecord

FIGURES = ("mean", "max", "std", "pearson", "min_gain", "online_mean")
_COLUMNS = [*GROUP_KEYS, "strategy", "against", "figure", "seeds", "difference", "low", "high"]


def paired_differences(runs: Sequence[RunRecord]) -> pd.DataFrame:
    """One row for each figure and pair of strategies: the later minus the earlier, with its 95% interval."""
    lines = []
    for key, strategies in group_trials(runs).items():
        for earlier, later in combinations(strategies, 2):
            after, before = (each.figures.set_index("seed")[list(FIGURES)] for each in (later, earlier))
            for figure, own in (after - before).dropna(axis=1, how="all").items():
                mean, half = interval(own)
                lines.append((*key, later.name, earlier.name, figure, own.count(), mean, mean - half, mean + half))
    return pd.DataFrame(lines, columns=_COLUMNS)
