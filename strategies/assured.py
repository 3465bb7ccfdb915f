"""fedfair's own rule, which leaves no member worse off than alone. The numbered steps are those of docs/assured.md."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field, NonNegativeFloat

from fedfair import Decision, Replace, Round, Strategy
from fedfair.vectors import Floats, Vector

from .screening import Screen, ScreenOptions

_REVIEW_ROWS = 2_000
_STEEPNESS = 20  # keeps an advance below the share that the settlement will find
_HALVINGS = 4
_SMALL_MODEL, _SMALL_HALVINGS = 5_000, 12
"""In a small model one parameter can move the score by points, so the settlement may give just a part of the last."""


class Assured(Strategy):
    """Each member gets a blend of the shared model and its own, as good as it deserves and never worse than its own."""

    class Options(ScreenOptions):
        equality: float = Field(0.7, ge=0, le=1)
        """0 rewards in proportion to contribution; 1 gives everyone the same."""
        focus: NonNegativeFloat = 4.0
        """An update's weight is its client's size times its contribution to this power."""
        momentum: float = Field(0.5, ge=0, lt=1)
        """The momentum of the shared model."""
        probation: float = Field(0.2, gt=0, le=1)
        """The share of the rounds before anyone can hold the whole shared model, as early scores are noisy."""

    options: Options
    needs_standalone = True

    def setup(self) -> None:
        self.model = self.federation.initial
        self.velocity = np.zeros_like(self.model)
        self.keys = (1 + self.rng("keys").permutation(len(self.model))) / len(self.model)
        self.shares: Floats = np.zeros(self.clients)
        self.is_small = len(self.model) <= _SMALL_MODEL
        self.screen = Screen(self)
        self.took_part = np.zeros(self.clients, dtype=bool)

    def decide(self, round_: Round) -> Decision:
        options, number, rounds = self.options, round_.number, self.federation.config.rounds
        round_ = self.screen(round_)
        self.took_part[round_.clients] |= round_.sizes > 0

        # 1. Review contributions, in rounds 1, 2, 4, 8, … and the last.
        # 2. Advance shares. A share never falls, as what a member has seen cannot be taken back.
        if number.bit_count() == 1 or number == rounds:
            self._review(None if number == rounds else _REVIEW_ROWS)
            trust = min(1, number / (options.probation * rounds))
            advances = trust * self.contributions ** (_STEEPNESS * (1 - options.equality))
            self.shares = np.maximum(self.shares, advances * self.took_part)

        # 3. Aggregate.
        weights = round_.sizes * self.contributions[round_.clients] ** options.focus
        self.velocity = options.momentum * self.velocity + round_.combined(weights / (weights.sum() or 1))
        self.model = self.model + self.velocity

        # 4. Reward with a blend; in the last round, settle.
        models, columns = self._settle() if number == rounds else (self._blends(self.shares), {})
        return Decision(dict(enumerate(map(Replace, models))), self.contributions, self.shares, columns)

    def _review(self, rows: int | None) -> None:
        """A contribution is what a member achieves alone, from 0 at the untrained model's score to 1 at the best's."""
        scores = self._scores([self.federation.initial, *self.alone], rows)
        self.untrained, self.own_scores = scores[0], scores[1:]
        progress = np.maximum(self.own_scores - self.untrained, 0) * self.took_part
        self.contributions = progress / progress.max() if progress.any() else self.took_part.astype(float)

    def _blends(self, shares: Floats) -> list[Vector]:
        """The shared model where a parameter's key is within the member's share, and its own model elsewhere."""
        return [np.where(self.keys <= share, self.model, own) for share, own in zip(shares, self.alone, strict=True)]

    def _final_blends(self, shares: Floats) -> list[Vector]:
        if not self.is_small:
            return self._blends(shares)
        parts = np.clip((shares[:, None] - self.keys) * len(self.keys) + 1, 0, 1).round(9).astype(np.float32)
        return list((1 - parts) * np.array(self.alone) + parts * self.model)

    def _settle(self) -> tuple[list[Vector], dict[str, Floats]]:
        # 5. Raise each share until its blend scores what the member has earned.
        [shared_score] = self._scores([self.model])
        earned = (1 - (1 - self.options.equality) * (1 - self.contributions)) * self.took_part
        targets = np.maximum(self.untrained + earned * (shared_score - self.untrained), self.own_scores)
        self.shares = np.where(earned < 1, self._shares_reaching(targets, shared_score), 1)
        models = self._final_blends(self.shares)
        scores = self._scores(models)
        if self.is_small:  # a parameter that was given in part counts as seen
            self.shares = np.maximum(self.shares, np.ceil(self.shares * len(self.keys) - 1e-9) / len(self.keys))

        # 6. Keep the promises: nobody is below its own model, and nobody is above the top contributor.
        for client in np.flatnonzero(scores < self.own_scores):
            models[client], scores[client] = self.alone[client], self.own_scores[client]
        for client in np.flatnonzero((self.contributions == 1) & (scores < scores.max())):
            models[client], scores[client] = models[scores.argmax()], scores.max()
        return models, {"validation_standalone": self.own_scores, "validation_target": targets, "validation": scores}

    def _shares_reaching(self, targets: Floats, shared_score: float) -> Floats:
        """Bisect between each present share and 1, then interpolate within the last bracket."""
        low, high = self.shares, np.ones(self.clients)
        below, above = self._scores(self._final_blends(low)), np.full(self.clients, shared_score)
        searching = (below < targets) & (targets < above)
        for _ in range(_SMALL_HALVINGS if self.is_small else _HALVINGS):
            middle = (low + high) / 2
            scores = self._scores(self._final_blends(np.where(searching, middle, low)))  # a repeat costs nothing
            rises, falls = searching & (scores < targets), searching & (scores >= targets)
            low, below = np.where(rises, middle, low), np.where(rises, scores, below)
            high, above = np.where(falls, middle, high), np.where(falls, scores, above)
        part = np.divide(targets - below, above - below, out=np.zeros(self.clients), where=searching)
        shares: Floats = low + part * (high - low)
        return shares

    def _scores(self, models: Sequence[Vector], rows: int | None = None) -> Floats:
        return np.array(self.federation.validate(models, rows))
