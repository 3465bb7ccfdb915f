"""What each member has earned, from its summary. `once` and `assured` share this: see docs/rewards.md."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from fedfair import Settings
from fedfair.training.summarising import FeatureSpace
from fedfair.valuation.solutions import Design
from fedfair.valuation.summaries import Summary, ridge
from fedfair.vectors import Bools, Floats

_HANDFUL, _ENOUGH = 10, 25
"""Distinct rows. With the first a member is given nothing; with the second, all that it has earned."""
_UNTRUE, _TRUE = 0.15, 0.4
"""The same for its `agreement`."""
_DOUBT = (0.05, 0.2)
"""A score's standard error as a part of the whole gain: at the second, all real members get the same."""
_CONCAVITY = 3.0


class EarningOptions(Settings):
    """How values become rewards."""

    equality: float = Field(0.5, ge=0, le=1)
    """The part of the gain that any member with real data gets. The rest follows its value."""


class Earnings(NamedTuple):
    values: Floats
    """Shapley values in the summary game."""
    earned: Floats
    """How far each is to get from chance to the best model, from 0 to 1."""
    pooled: Bools
    """Whose rows belong in that model."""
    forecast: float
    """The stand-in's score on those rows."""


def earnings(space: FeatureSpace, summaries: Sequence[Summary], equality: float, rng: np.random.Generator) -> Earnings:
    """`summaries` lie along the space's axes. One of no rows is worth nothing."""
    values, count = np.zeros(len(summaries)), len(summaries)
    usual_rank = _rank(space.reduced.T @ space.reduced)
    trust = _ramp([_distinct_rows(summary, usual_rank) for summary in summaries], _HANDFUL, _ENOUGH)
    if not len(present := np.flatnonzero([summary.gram[-1, -1] > 0 for summary in summaries])):
        return Earnings(values, values, np.zeros(count, dtype=bool), space.chance)
    game = space.game([summaries[member] for member in present.tolist()])

    def worths(coalitions: Bools) -> Floats:
        found = np.full(len(coalitions), space.chance)
        places = np.flatnonzero(coalitions.any(axis=1))
        for batch in np.array_split(places, 1 + len(places) // 32) if len(places) else ():
            found[batch] = list(map(space.score, game.answers(coalitions[batch])))
        return found

    design = Design.of(len(present), "shapley", None, rng)
    values[present] = design.values(worths(design.coalitions))
    relative = values / values.max() if values.max() > 0 else np.zeros(count)
    truth = np.maximum(_ramp(agreement(space, summaries), _UNTRUE, _TRUE), _ramp(relative, 0.25, 0.5))
    trust = trust * truth if (trust * truth).any() else np.isin(np.arange(count), present).astype(float)
    top = values[trust > 0].max()
    relative = np.minimum(values / top, 1) if top > 0 else np.ones(count)
    # True values rise faster than what members achieve alone, so the map from them is concave.
    curve = np.where(relative > 0, np.log1p(_CONCAVITY * np.abs(relative)) / np.log1p(_CONCAVITY), relative)
    # The least valued stay out of the best model for as long as it is clearly better without them.
    ranks = np.argsort(np.argsort(-values[present], kind="stable"))
    pools = (ranks < np.arange(len(present), 0, -1)[:, None]) & (trust[present] > 0)
    scores = worths(pools := pools[pools.any(axis=1)])
    chosen = int(np.argmax(scores >= scores.max() - 2 * space.error))
    # Where the validation rows are too few to tell values apart, luck must not set the rewards.
    equality += (1 - equality) * float(_ramp(space.error / max(scores[chosen] - space.chance, 1e-9), *_DOUBT))
    earned = np.clip(trust * (equality + (1 - equality) * curve), 0, 1)
    return Earnings(
        values, earned / (earned.max() or 1), np.isin(np.arange(count), present[pools[chosen]]), scores[chosen]
    )


def agreement(space: FeatureSpace, summaries: Sequence[Summary]) -> Floats:
    """How far each member's labels go with its features as the validation rows' do: 1 if alike, and 0 for noise."""
    features, targets = space.reduced[:, :-1], space.task.targets(space.y)
    is_number = targets.shape[1] == 1
    centre = targets.mean(axis=0) if is_number else np.zeros(targets.shape[1])
    # One half of the rows gives each label's direction. The other shows how far true rows lie along it.
    directions = ridge(Summary.of(features[::2], targets[::2]), features.shape[1] + len(features))[:-1]
    along = (features[1::2] @ directions * (targets[1::2] - centre)).sum(axis=0)
    usual = along / np.maximum(len(features[1::2]) if is_number else targets[1::2].sum(axis=0), 1)
    found = []
    for gram, moments in summaries:
        expected = usual @ (gram[-1:, -1] if is_number else moments[-1])
        actual = (directions * (moments[:-1] - gram[:-1, -1:] * centre)).sum()
        found.append(actual / expected if expected > 0 else 1.0)
    return np.array(found)


def _distinct_rows(summary: Summary, usual_rank: int) -> float:
    """No more than its rank, which neither a claim nor a repeat can raise, unless all rows have so low a rank."""
    count = float(summary.gram[-1, -1])
    return min(count, _rank(summary.gram)) if usual_rank > 2 * _ENOUGH else count


def _rank(gram: Floats) -> int:
    return int(np.linalg.matrix_rank(gram, hermitian=True, rtol=1e-6))


def _ramp(values: ArrayLike, low: float, high: float) -> Floats:
    ramp: Floats = np.clip((np.asarray(values) - low) / (high - low), 0, 1)
    return ramp
