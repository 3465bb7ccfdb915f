"""Scores that are no mean over rows. Each takes the labels, and a probability for each row and class."""

from collections.abc import Callable
from math import nan

import numpy as np

from fedfair.data.dataset import Labels
from fedfair.valuation.solutions import BLOCKS
from fedfair.vectors import Bools, Floats

Measure = Callable[[Labels, Floats], float]


def auc(y: Labels, probabilities: Floats) -> float:
    """The area under the ROC curve of each class against the rest, averaged over classes."""
    present = np.unique(y)
    return float(np.mean([_outranking(probabilities[:, c], y == c) for c in present])) if len(present) > 1 else nan


def macro_f1(y: Labels, probabilities: Floats) -> float:
    """F1, averaged over the classes that occur or are chosen."""
    chosen, classes = probabilities.argmax(axis=1), probabilities.shape[1]
    totals = np.bincount(y, minlength=classes) + np.bincount(chosen, minlength=classes)
    return float((2 * np.bincount(y[chosen == y], minlength=classes)[totals > 0] / totals[totals > 0]).mean())


def pseudo_values(measure: Measure, y: Labels, predictions: Floats) -> Floats:
    """One number a row. Their mean is the score, and their spread gives its jackknife error, paired or not."""
    blocks = min(BLOCKS, len(y))
    points = np.full(len(y), score := float(measure(y, predictions)))
    kept = np.arange(len(y)) % blocks != np.arange(blocks)[:, None]
    repeats = np.nan_to_num([measure(y[rows], predictions[rows]) if rows.any() else nan for rows in kept], nan=score)
    points[:blocks] += (repeats.mean() - repeats) * (blocks - 1) * len(y) / blocks
    return points


def _outranking(ranking: Floats, positive: Bools) -> float:
    """The chance that a positive example outranks a negative one; a tie counts half."""
    negatives = np.sort(ranking[~positive])
    beaten = negatives.searchsorted(ranking[positive], "left") + negatives.searchsorted(ranking[positive], "right")
    return float(beaten.mean() / (2 * len(negatives)))
