"""What one more row would do to the gap, and which rows to take next. Any kind of model can use this.

Adding a row with label y, where the model says p, changes a function f of the model by about
(y − p)·∇f·H⁻¹∇logit, with H the Hessian of the summed loss (Ekta and Pradhan, QDB 2024). The model supplies
the last three factors, called the row's pull here.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fedfair.metrics.gaps import Contrast, tally, widest
from fedfair.vectors import Bools, Floats, Ints

UNKNOWN = -1
"""The label of a row whose label is learnt only by buying it."""
SHARP = 4.0
"""The factor on logits under which the gap in probabilities is a smooth stand-in for the gap in decisions."""


@dataclass(frozen=True)
class Aim:
    """The gap to close, turned so that it is positive."""

    contrast: Contrast
    size: float
    """The gap in decisions."""
    cells: Floats
    """The tally of decisions behind it."""
    by_logit: Floats
    """The derivative of the smooth gap by each measured row's logit."""


def take_aim(
    probabilities: Floats,
    favourable_label: Bools,
    groups: Ints,
    privileged: int | None,
    metric: str,
    sharpness: float = 1.0,
) -> Aim | None:
    """The widest gap in a model's decisions on some rows, or `None` where they cannot measure one."""
    cells = tally(decisions(probabilities), favourable_label, groups)
    contrast = widest(cells, privileged, metric)
    if contrast is None:
        return None
    # Where decisions are level, the probabilities say who is ahead.
    if (contrast.value(cells) or contrast.value(tally(probabilities, favourable_label, groups))) < 0:
        contrast = contrast.reversed()
    smooth = expit(sharpness * logit(probabilities))
    by_logit = contrast.slopes(smooth, favourable_label, groups) * sharpness * smooth * (1 - smooth)
    return Aim(contrast, contrast.value(cells), cells, by_logit)


def decisions(probabilities: Floats) -> Floats:
    """1 where the model decides for the favourable label, else 0."""
    return (probabilities > 0.5).astype(float)


def falls_by_label(pulls: Floats, probabilities: Floats) -> Floats:
    """How far the gap falls if a row is added with label 0, and if with label 1: one column each."""
    return np.column_stack([(probabilities - label) * pulls for label in (0, 1)])


class Appraisal(NamedTuple):
    """For each row: the expected fall in the gap, the label that it is kept with, and the chance of that."""

    falls: Floats
    labels: Floats
    chances: Floats

    def take(self, rows: Ints) -> Appraisal:
        """The appraisal of `rows` alone."""
        return Appraisal(self.falls[rows], self.labels[rows], self.chances[rows])


def appraise(by_label: Floats, labels: Ints, beliefs: Floats) -> Appraisal:
    """Value rows by their labels; where one is `UNKNOWN`, `beliefs` is the chance that it is favourable.

    Averaged over the model's own belief, every row's influence is exactly zero. What gives an unlabelled
    row its worth is the choice to train on it only if its label turns out to be the one that helps.
    """
    unknown = labels == UNKNOWN
    kept = np.where(unknown, by_label[:, 1] > by_label[:, 0], labels == 1)
    chances = np.where(unknown, np.where(kept, beliefs, 1 - beliefs), 1.0)
    falls = np.where(kept, by_label[:, 1], by_label[:, 0])
    return Appraisal(chances * falls, kept.astype(float), chances)


def best_first(falls: Floats) -> Ints:
    """Row numbers by falling worth, ties in their given order."""
    return np.argsort(-falls, kind="stable")


def next_batch(falls: Floats, free: Bools, wanted: float, most: int, prices: Floats | float = 1) -> Ints:
    """The fewest `free` rows that together lower the gap by `wanted`, best for their price first; at most `most`."""
    helpful = np.flatnonzero(free & (falls > 0))
    ranked = helpful[best_first((falls / np.maximum(prices, 1e-12))[helpful])[:most]]
    return ranked[: np.searchsorted(np.cumsum(falls[ranked]), wanted) + 1]
