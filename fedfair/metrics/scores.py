"""From a model's outputs on some examples to its scores."""

from dataclasses import dataclass, replace
from math import nan

import numpy as np
from scipy.special import logsumexp

from fedfair.data.dataset import FEWEST_PEOPLE, Examples, Labels, Schema
from fedfair.metrics.gaps import reportable, tally
from fedfair.metrics.intervals import Z
from fedfair.metrics.units import unit_of
from fedfair.training.measures import auc
from fedfair.training.tasks import Task
from fedfair.vectors import Bools, Floats, Ints

_LEAST_LIFT = 0.03
"""Of the way from chance to a perfect score. A random network is often that far off chance."""


@dataclass(frozen=True)
class Evaluation:
    """How one model did on the scored examples."""

    points: Floats | Bools
    """What it earned on each example. Two models' points pair up, which says how sure their difference is."""
    further: dict[str, float]
    """Further scores, where accuracy hides much."""
    decisions: Ints | None = None
    """The class that it chose for each example."""
    weights: Floats | None = None
    """How much each example weighs, if not all alike."""
    answers: Floats | None = None
    """Kept where the score is no mean over rows."""

    @property
    def score(self) -> float:
        return float(np.average(self.points, weights=self.weights))

    def within(self, counted: Floats | None, task: Task, y: Labels) -> Evaluation:
        """How it did on some of the rows, whose labels are `y`. Each is `counted` so much, or else all alike."""
        if counted is None:
            return self
        if self.answers is None:
            return replace(self, weights=task.weights(y, counted))
        rows = counted > 0
        points = task.points(self.answers[rows], y[rows])
        return Evaluation(points if np.ptp(counted[rows]) == 0 else points * nan, {})  # it cannot weigh rows


def table_scores(logits: Floats, data: Examples, task: Task) -> dict[str, float]:
    """What accuracy hides on a table: AUC, averaged over classes; calibration for two; and `decision_scores`."""
    scores = {"auc": auc(data.y, _log_odds(logits))}
    if task.outputs == 2:
        # The gap between the predicted and the real share of the second class, in each tenth of the probabilities.
        chances = task.predictions(logits)[:, 1]
        misses = np.bincount((chances * 10).clip(0, 9).astype(int), chances - data.y)
        scores["calibration_error"] = float(np.abs(misses).sum() / len(chances))
    return scores | decision_scores(logits.argmax(axis=1), data, task.schema, task.config.metric)


def decision_scores(decisions: Ints, data: Examples, schema: Schema, metric: str) -> dict[str, float]:
    """Recall, averaged over classes and for each of two; and the gap between groups, with its standard error."""
    counts = np.bincount(data.y)
    recalls = np.bincount(data.y, decisions == data.y)[counts > 0] / counts[counts > 0]
    scores = {"balanced_accuracy": float(recalls.mean())}
    if len(schema.classes) == 2:
        is_shown = len(recalls) == 2 and counts.min() >= FEWEST_PEOPLE
        scores["specificity"], scores["sensitivity"] = recalls.tolist() if is_shown else (nan, nan)
    if schema.group_names:
        cells = tally((decisions == schema.favourable).astype(np.float64), data.y == schema.favourable, data.groups)
        contrast = reportable(cells, schema.privileged, metric)
        scores["gap"] = nan if contrast is None else contrast.value(cells)
        scores["gap_error"] = nan if contrast is None else contrast.standard_error(cells)
    return scores


def chance_level(task: Task, y: Labels) -> dict[str, float]:
    """The score of the best constant answer, and by how much a model must beat it to have learned anything."""
    chance, error = task.chance(y)
    room = np.nan_to_num(unit_of(task.metric).highest - chance, posinf=0)
    return {"chance": chance, "chance_margin": max(Z * error, _LEAST_LIFT * room)}


def _log_odds(logits: Floats) -> Floats:
    """They rank like probabilities, without the ties that rounding to 1 would make."""
    wide, rows, top = logits.astype(np.float64), np.arange(len(logits)), logits.argmax(axis=1)
    others = wide - wide[rows, top, None]
    others[rows, top] = -np.inf
    odds: Floats = others - np.log1p(np.exp(others).sum(axis=1, keepdims=True) - np.exp(others))
    odds[rows, top] = -logsumexp(others, axis=1)
    return odds
