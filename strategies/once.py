"""fedfair's rule of one message each way. The numbered steps are those of docs/rewards.md."""

from functools import partial, reduce
from hashlib import sha256

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from fedfair import Decision, Replace, Round, Strategy
from fedfair.training.summarising import FeatureSpace
from fedfair.valuation.summaries import Summary
from fedfair.vectors import Floats, Ints

from .earning import EarningOptions, earnings
from .members import spread

_PENALTIES = (0.08, 0.5, 3.0, 20.0)
"""For each feature, times their mean variance."""
_RUNGS = 80


class Once(Strategy):
    """Members send summaries of their rows once, and each gets a ridge model that is worth what it earned."""

    class Options(EarningOptions):
        pass

    options: Options
    needs_summaries = True
    trains = False
    own_baseline = f"{__name__}:OwnRidge"

    def setup(self) -> None:
        self.variance = float(self.space.features[:1_000, :-1].var(axis=0).mean()) or 1

    def decide(self, round_: Round) -> Decision:
        space, members, summaries = self.space, list(round_.summaries), list(round_.summaries.values())
        if not members:
            return Decision({})
        # 1. Value the members.
        reduced = [summary.along(space.axes) for summary in summaries]
        values, earned, is_pooled, _ = earnings(space, reduced, self.options.equality, self.rng("coalitions"))
        # 2. Fit the pool's model on ever more of the features. What a rung leaves out cannot be got from it.
        pool = total([summary for summary, counts in zip(summaries, is_pooled, strict=True) if counts] or summaries)
        pool = space.with_mirror_images(pool)
        (whole, penalty), order = self.best_fit(pool), self.rng("features").permutation(len(pool.gram) - 1)
        widths = np.unique(np.geomspace(1, len(order), _RUNGS).round().astype(int))
        rungs = [self.fit(pool, penalty, np.sort(order[:width])) for width in widths[:-1]] + [whole]
        scores = np.array(list(map(self.score, rungs)))
        # 3. Give each the lowest rung that reaches its target, or its own model if that is as good.
        rewards, shares = {}, []
        for member, summary, part in zip(members, summaries, earned, strict=True):
            target = space.chance + part * (scores[-1] - space.chance)
            rung = int(np.argmax(scores >= target - 1e-9)) if part < 1 and scores[-1] > space.chance else -1
            own = self.own_model(summary)
            # The top member is often so by the luck of the validation rows, which flatters its own model too.
            keeps_own = not part or self.score(own) >= scores[rung] + space.error * (scores[rung] >= scores[-1])
            rewards[member] = Replace(self.calibrated(own if keeps_own else rungs[rung]).ravel())
            shares.append(0 if keeps_own else widths[rung] / widths[-1])
        reached = [self.score(reward.model) for reward in rewards.values()]
        by_client = partial(spread, members=np.array(members), clients=self.clients)
        columns = {"earned": by_client(earned), "validation": by_client(reached)}
        return Decision(rewards, by_client(values), by_client(shares), columns)

    @property
    def space(self) -> FeatureSpace:
        assert self.federation.space is not None
        return self.federation.space

    def own_model(self, summary: Summary) -> Floats:
        """What a member could make of its summary by itself."""
        known = self.space.own_models
        if (key := sha256(summary.moments.tobytes() + summary.gram.sum(axis=0).tobytes()).digest()) not in known:
            known[key] = self.best_fit(self.space.with_mirror_images(summary))[0]
        return known[key]

    def best_fit(self, summary: Summary) -> tuple[Floats, float]:
        """The model of `summary`, and its penalty. That rises for as long as the validation score does."""
        found: list[tuple[float, Floats, float]] = []
        for penalty in self.variance * np.array(_PENALTIES):
            weights = self.fit(summary, float(penalty))
            if found and self.score(weights) <= found[-1][0]:
                break
            found.append((self.score(weights), weights, float(penalty)))
        return found[-1][1:]

    def fit(self, summary: Summary, penalty: float, features: Ints | None = None) -> Floats:
        """The model of `summary`, features × outputs, with no weight on any but `features`."""
        weights = np.zeros_like(summary.moments)
        if summary.gram[-1, -1] > 0:
            kept = np.arange(len(weights)) if features is None else np.append(features, len(weights) - 1)
            part = (
                summary
                if len(kept) == len(weights)
                else Summary(summary.gram[np.ix_(kept, kept)], summary.moments[kept])
            )
            task = self.space.task
            weights[kept] = task.fit_summary(
                part, penalty * (len(kept) - 1), task.targets(self.space.y).sum(axis=0) + 1
            )
        return weights

    def calibrated(self, weights: Floats) -> Floats:
        """`weights` times the one factor that makes its probabilities fit the validation rows. No decision changes."""
        space = self.space
        if not space.task.schema.classes:
            return weights
        logits, counted = (space.features @ weights).astype(np.float64), space.task.weights(space.y)
        known = np.isin(space.y, logits.argmax(axis=1))  # a class that it never chooses says nothing of the factor

        def loss(power: float) -> float:
            losses = -log_softmax(2**power * logits, axis=1)[np.arange(len(logits)), space.y]
            return float((losses * known) @ (np.ones(len(logits)) if counted is None else counted))

        return weights * np.float32(2 ** minimize_scalar(loss, bounds=(-6, 6), options={"xatol": 0.02}).x)

    def score(self, weights: ArrayLike) -> float:
        """On the validation rows."""
        features = self.space.features
        return self.space.score(features @ np.reshape(weights, (features.shape[1], -1)))


class OwnRidge(Once):
    """A member's other way of working alone: the same model, on its own summary."""

    is_baseline = True

    def decide(self, round_: Round) -> Decision:
        return Decision({member: Replace(self.own_model(own).ravel()) for member, own in round_.summaries.items()})


def total(summaries: list[Summary]) -> Summary:
    """The summary of all their rows."""
    return Summary(*(reduce(np.add, parts) for parts in zip(*summaries, strict=True)))
