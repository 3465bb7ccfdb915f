"""From a model's outputs on some examples to its scores."""

from dataclasses import dataclass
from math import nan

import numpy as np

from fedfair.data.dataset import Examples, Schema
from fedfair.metrics.gaps import gap
from fedfair.vectors import Bools, Floats, Ints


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

    @property
    def score(self) -> float:
        return float(np.average(self.points, weights=self.weights))


def table_scores(logits: Floats, data: Examples, schema: Schema, metric: str) -> dict[str, float]:
    """What accuracy hides on a table: AUC and recall, each averaged over classes, and the gap between groups."""
    decisions, present = logits.argmax(axis=1), np.unique(data.y)
    wide = logits.astype(np.float64)
    # Log-odds rank like probabilities, without the ties that rounding to 1 would make.
    odds = {c: wide[:, c] - np.logaddexp.reduce(np.delete(wide, c, axis=1), axis=1) for c in present}
    scores = {
        "auc": float(np.mean([_auc(odds[c], data.y == c) for c in present])) if len(present) > 1 else nan,
        "balanced_accuracy": float(np.mean([(decisions[data.y == c] == c).mean() for c in present])),
    }
    if schema.group_names:
        favoured = (decisions == schema.favourable).astype(np.float64)
        scores["gap"] = gap(favoured, data.y == schema.favourable, data.groups, schema.privileged, metric)
    return scores


def _auc(ranking: Floats, positive: Bools) -> float:
    """The chance that a positive example outranks a negative one; a tie counts half."""
    negatives = np.sort(ranking[~positive])
    beaten = negatives.searchsorted(ranking[positive], "left") + negatives.searchsorted(ranking[positive], "right")
    return float(beaten.mean() / (2 * len(negatives)))
