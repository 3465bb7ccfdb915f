"""fedfair's rule for members who need their own network. The numbered steps are those of docs/rewards.md."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field, NonNegativeFloat

from fedfair import Decision, Replace, Round, Strategy
from fedfair.training.summarising import FeatureSpace
from fedfair.valuation import lengths
from fedfair.valuation.summaries import Summary
from fedfair.vectors import Floats, Vector

from .blending import Blender
from .earning import EarningOptions, earnings
from .screening import Screen, ScreenOptions

_REVIEW_ROWS = 1_000
_STEEPNESS = 20  # keeps an advance below the share that the settlement will find
_MEMORY = 0.8
"""Of the running mean of the shared model."""


class Assured(Strategy):
    """Members hold the shared model until it passes what they have earned, and nobody ends below its own model."""

    class Options(ScreenOptions, EarningOptions):
        focus: NonNegativeFloat = 4.0
        """An update's weight is its client's size times what that has earned, to this power."""
        momentum: float = Field(0.5, ge=0, lt=1)
        """The momentum of the shared model."""
        probation: float = Field(0.2, gt=0, le=1)
        """Without summaries: the share of the rounds before anyone can hold the whole shared model."""

    options: Options
    needs_standalone = True
    needs_summaries = True

    def setup(self) -> None:
        self.model = self.mean = self.best = self.federation.initial
        self.best_score = -np.inf
        self.velocity = np.zeros_like(self.model)
        self.screen, self.blender = Screen(self), Blender(self.rng("keys").permutation(len(self.model)))
        self.took_part = np.zeros(self.clients, dtype=bool)
        self.is_current = np.ones(self.clients, dtype=bool)
        self.shares: Floats = np.zeros(self.clients)
        self.values, self.earned, self.weights = np.zeros((3, self.clients))
        self.bases, self.base_scores = list(self.held), np.full(self.clients, -np.inf)
        """The best model that each has been sent; without summaries, its standalone model."""
        self.summaries: dict[int, tuple[Floats, Floats]] = {}
        self.floor = self.forecast = 0.0

    def decide(self, round_: Round) -> Decision:
        round_, is_last = self.screen(round_), round_.number == self.federation.config.rounds
        self.took_part[round_.clients] |= round_.sizes > 0
        # 1. Value the members.
        if self.federation.space is None:
            self._value_standalone_models(round_.number, is_last)
        elif round_.summaries:
            self._value_summaries(self.federation.space, round_)
        # 2. Aggregate.
        score = self._aggregate(round_)
        # 3. Reward; and in the last round, settle.
        if is_last:
            models, columns = self._settle()
        elif self.federation.space is None:
            models, columns = self.blender.blends(self.model, self.alone, self.shares), {}
        else:
            models, columns = self._advance(score, round_.number / self.federation.config.rounds), {}
        rewards = {
            client: Replace(model) for client, model in enumerate(models) if model is not self.held[client] or is_last
        }
        shares = self.shares if self.federation.space is None else self.earned
        return Decision(rewards, self.values, shares, columns | {"earned": self.earned, "blend": self.shares})

    def _value_summaries(self, space: FeatureSpace, round_: Round) -> None:
        self.summaries |= {client: (*summary.along(space.axes),) for client, summary in round_.summaries.items()}
        members = sorted(self.summaries)
        found = earnings(
            space, [Summary(*self.summaries[c]) for c in members], self.options.equality, self.rng("coalitions")
        )
        self.values, self.earned, self.weights = np.zeros((3, self.clients))
        self.values[members], self.earned[members] = found.values, found.earned
        self.weights[members] = found.pooled * found.earned**self.options.focus
        self.floor, self.forecast = space.chance, found.forecast

    def _value_standalone_models(self, number: int, is_last: bool) -> None:
        """In rounds 1, 2, 4, 8, … and the last. A share never falls, as what was seen cannot be taken back."""
        options = self.options
        if number.bit_count() == 1 or is_last:
            scores = self._scores([self.federation.initial, *self.alone], None if is_last else _REVIEW_ROWS)
            self.floor, progress = scores[0], np.maximum(scores[1:] - scores[0], 0) * self.took_part
            self.values = progress / progress.max() if progress.any() else self.took_part.astype(float)
            self.earned = (1 - (1 - options.equality) * (1 - self.values)) * self.took_part
            self.weights = self.values**options.focus
            trust = min(1, number / (options.probation * self.federation.config.rounds))
            advances = trust * self.values ** (_STEEPNESS * (1 - options.equality))
            self.shares = np.maximum(self.shares, advances * self.took_part)

    def _aggregate(self, round_: Round) -> float:
        """Updates to an older model count only if they help. Returns the new shared model's score."""
        weights = round_.sizes * self.weights[round_.clients]
        choices = [weights]
        if (current := weights * self.is_current[round_.clients]).any() and (current != weights).any():
            choices.insert(0, current)
        # No update may be longer than the weightiest member's, so that scaling one up gains nothing.
        sizes = lengths(round_.updates)
        caps = np.minimum(1, sizes[weights.argmax()] / np.maximum(sizes, 1e-30))
        steps = [self.options.momentum * self.velocity + round_.combined(caps * w / (w.sum() or 1)) for w in choices]
        scores = self._scores([self.model + step for step in steps], _REVIEW_ROWS)
        self.velocity = steps[scores.argmax()]
        self.model = self.model + self.velocity
        self.mean = _MEMORY * self.mean + (1 - _MEMORY) * self.model
        if scores.max() >= self.best_score:
            self.best, self.best_score = self.model, float(scores.max())
        return float(scores.max())

    def _advance(self, score: float, progress: float) -> list[Vector]:
        """The shared model for those who have earned its score. One whom it has just passed gets a last blend."""
        # The stand-in may be better than this network will get, so its forecast fades as the rounds run out.
        expected = self.best_score + (1 - progress) * max(0, self.forecast - self.best_score)
        caps = self.floor + self.earned * (expected - self.floor)
        may_hold = (self.earned > 0) & ((score <= caps) | (self.earned == 1))
        passed = np.flatnonzero(self.is_current & ~may_hold & (self.earned > 0)).tolist()
        self.is_current, models = may_hold, list(self.held)
        shares = self._shares_reaching(
            self.model, [models[c] for c in passed], np.zeros(len(passed)), caps[passed], _REVIEW_ROWS
        )
        blends = self.blender.blends(self.model, [models[client] for client in passed], shares)
        given = dict.fromkeys(np.flatnonzero(may_hold).tolist(), (self.model, score))
        given |= dict(zip(passed, zip(blends, self._scores(blends, _REVIEW_ROWS), strict=True), strict=True))
        for client, (model, reached) in given.items():
            models[client] = model
            if reached >= self.base_scores[client]:
                self.bases[client], self.base_scores[client] = model, reached
        self.shares = may_hold.astype(float)
        self.shares[passed] = shares
        return models

    def _settle(self) -> tuple[list[Vector], dict[str, Floats]]:
        # 4. Raise each member from its base, by blending in the top model, until it scores what was earned.
        finals = [self.model, self.mean, self.best] if self.federation.space else [self.model]
        top = finals[(final_scores := self._scores(finals)).argmax()]
        own_scores = self._scores(self.alone)
        targets = np.maximum(self.floor + self.earned * (final_scores.max() - self.floor), own_scores)
        bases, least = (self.bases, np.zeros(self.clients)) if self.federation.space else (self.alone, self.shares)
        shares = np.where(self.earned < 1, self._shares_reaching(top, bases, least, targets), 1)
        shares = np.where(self.earned > 0, shares, least)
        models = self.blender.blends(top, bases, shares, finely=True)
        scores, self.shares = self._scores(models), self.blender.revealed(shares)
        # 5. Keep the promises: nobody is below its own model or one that it has had, or above the top contributor.
        for others in (bases, self.alone):
            theirs = self._scores(others)
            for client in np.flatnonzero(scores < theirs).tolist():
                models[client], scores[client] = others[client], theirs[client]
        for client in np.flatnonzero(
            (self.values == self.values.max()) & (self.earned > 0) & (scores < scores.max())
        ).tolist():
            models[client], scores[client] = models[scores.argmax()], scores.max()
        return models, {"validation_standalone": own_scores, "validation_target": targets, "validation": scores}

    def _shares_reaching(
        self, top: Vector, bases: Sequence[Vector], least: Floats, targets: Floats, rows: int | None = None
    ) -> Floats:
        return self.blender.shares_reaching(top, bases, least, targets, lambda models: self._scores(models, rows))

    def _scores(self, models: Sequence[Vector], rows: int | None = None) -> Floats:
        return np.array(self.federation.validate(models, rows))
