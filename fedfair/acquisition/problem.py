"""What every method is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fedfair.acquisition.influence import Aim, Appraisal, appraise, falls_by_label, take_aim
from fedfair.acquisition.logistic import Logistic, WeightedRows, fit
from fedfair.vectors import Floats, Ints

Stop = Literal["closed", "budget", "no-row-helps", "pool-empty", "covered"]


class Rows(NamedTuple):
    """Encoded rows. A label is 1 if favourable, else 0, or -1 if unknown; a group is -1 if unknown."""

    features: Floats
    labels: Ints
    groups: Ints


class Purchase(NamedTuple):
    """Rows of the pool in the order to acquire them, what each was thought worth, and why the list ends."""

    rows: Ints
    appraisal: Appraisal
    stop: Stop


@dataclass(frozen=True)
class Problem:
    """A logistic model's training rows, and the pool that it may add from. Held-out rows are not here."""

    train: Rows
    pool: Rows
    """For copies of training rows, as in the paper, this is `train` again."""
    privileged: int | None
    metric: str = "demographic-parity"
    l2: float = 1.0

    @cached_property
    def model(self) -> Logistic:
        """The model before anything is acquired."""
        return fit([self._examples], self.l2)

    @cached_property
    def beliefs(self) -> Floats:
        """Each pool row's chance of the favourable label. Later models lean on purpose, so the first says."""
        return self.model.probabilities(self.pool.features)

    def refit(self, rows: Ints, appraisal: Appraisal, start: Logistic) -> Logistic:
        """The model after adding `rows` of the pool, each weighted by the chance that it is kept."""
        added = WeightedRows(self.pool.features[rows], appraisal.labels, appraisal.chances)
        return fit([self._examples, added], self.l2, start.parameters)

    def aim(self, model: Logistic, sharpness: float = 1.0) -> Aim | None:
        """The gap on the original training rows: acquired rows are no fair sample of anyone."""
        features, labels, groups = self.train
        return take_aim(model.probabilities(features), labels == 1, groups, self.privileged, self.metric, sharpness)

    def influence(self, model: Logistic, aim: Aim) -> Floats:
        """For each pool row and label, the estimated fall in the gap: one solve, one product."""
        pulls = model.pulls(self.train.features, aim.by_logit, self.pool.features)
        now = self.beliefs if model is self.model else model.probabilities(self.pool.features)
        return falls_by_label(pulls, now)

    def appraise(self, by_label: Floats) -> Appraisal:
        """Each pool row's worth, given the fall in the gap under either label."""
        return appraise(by_label, self.pool.labels, self.beliefs)

    @cached_property
    def _examples(self) -> WeightedRows:
        features, labels, _ = self.train
        return WeightedRows(features, labels.astype(float), np.ones(len(labels)))
