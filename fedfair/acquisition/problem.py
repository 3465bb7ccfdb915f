"""What every method is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Literal, NamedTuple

import numpy as np

from fedfair.acquisition.influence import Aim, Appraisal, appraise, falls_by_label, take_aim
from fedfair.acquisition.logistic import Logistic, WeightedRows, fit
from fedfair.vectors import Floats, Ints

Stop = Literal["closed", "budget", "money", "no-row-helps", "pool-empty", "covered"]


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
    class_weights: tuple[float, float] = (1.0, 1.0)
    """How much a row of each label counts in training."""
    prices: Floats | None = None
    """What each row of the pool costs, if not all alike."""
    money: float = inf

    def cost(self, rows: Ints) -> float:
        """What these rows of the pool cost together."""
        return 0.0 if self.prices is None else float(self.prices[rows].sum())

    def affordable(self, rows: Ints, spent: float = 0) -> Ints:
        """The first of `rows`, for as long as the money lasts."""
        return rows if self.prices is None else rows[spent + self.prices[rows].cumsum() <= self.money + 1e-9]

    @property
    def is_balanced(self) -> bool:
        return self.class_weights != (1, 1)

    @cached_property
    def model(self) -> Logistic:
        """The model before anything is acquired."""
        return fit([self._examples], self.l2)

    @cached_property
    def beliefs(self) -> Floats:
        """Each pool row's chance of the favourable label. Later models lean on purpose, so the first says."""
        weighed, (other, favourable) = self.model.probabilities(self.pool.features), self.class_weights
        return weighed if other == favourable else weighed * other / (weighed * other + (1 - weighed) * favourable)

    def refit(self, rows: Ints, appraisal: Appraisal, start: Logistic) -> Logistic:
        """The model after adding `rows` of the pool, each weighted by the chance that it is kept."""
        added = self._weighed(self.pool.features[rows], appraisal.labels, appraisal.chances)
        return fit([self._examples, added], self.l2, start.parameters)

    def aim(self, model: Logistic, sharpness: float = 1.0) -> Aim | None:
        """The gap on the original training rows: acquired rows are no fair sample of anyone."""
        features, labels, groups = self.train
        return take_aim(model.probabilities(features), labels == 1, groups, self.privileged, self.metric, sharpness)

    def influence(self, model: Logistic, aim: Aim) -> Floats:
        """For each pool row and label, the estimated fall in the gap: one solve, one product."""
        pulls = model.pulls(self.train.features, aim.by_logit, self.pool.features)
        is_belief = model is self.model and not self.is_balanced
        now = self.beliefs if is_belief else model.probabilities(self.pool.features)
        return np.multiply(falls_by_label(pulls, now), self.class_weights)

    def appraise(self, by_label: Floats) -> Appraisal:
        """Each pool row's worth, given the fall in the gap under either label."""
        return appraise(by_label, self.pool.labels, self.beliefs)

    @cached_property
    def _examples(self) -> WeightedRows:
        features, labels, _ = self.train
        return self._weighed(features, labels.astype(float), np.ones(len(labels)))

    def _weighed(self, features: Floats, targets: Floats, counts: Floats) -> WeightedRows:
        """A row whose label is a chance stands for a part of a row of each label."""
        other, favourable = self.class_weights
        weights = other + (favourable - other) * targets
        return WeightedRows(features, favourable * targets / weights, counts * weights)
