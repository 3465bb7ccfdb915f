"""Lin et al., "Fair yet Asymptotically Equal Collaborative Learning", ICML 2023. See docs/sync.md."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import softmax

from fedfair import Decision, Replace, Round, Strategy
from fedfair.valuation import capping, settled_p_value
from fedfair.valuation.stopping import least_p_value
from fedfair.vectors import Ints

from .members import draw, spread
from .screening import Screen, ScreenOptions
from .valuing import AccuracyOptions, Valuer

_PAPER_BETA = 1 / 150
_WIDEST_ODDS = 10
_WIDEST = 10


class Sync(Strategy):
    """Value everyone under FedAvg; then the more a client is worth, the more often it gets the global model."""

    class Options(AccuracyOptions, ScreenOptions):
        valuation: str = "auto"
        """auto, exact, sampled, pasf and rough solve the cosine game; also cosine, dot, loo, accuracy or file.py:f."""
        normalise: bool = True
        """Value no update at more than the median length, so that a large update cannot buy value."""
        alpha: float = Field(0.7, gt=0, lt=1)
        """α: valuation stops once the test's p-value is above it."""
        window: PositiveInt | Literal["auto"] = "auto"
        """τ: the test asks whether so many last rounds moved the mean values; auto is a seventh of all, 2 to 10."""
        tested: PositiveInt | Literal["auto"] = "auto"
        """m: how many clients the test watches, at most all but one; auto is τ, and at most 10."""
        guard: bool = True
        """Ignore the test for as long as it has too few rounds to find a movement."""
        cap: float = Field(0.5, gt=0, le=1)
        """The share of the rounds after which valuation stops anyway."""
        fraction: float = Field(0.4, gt=0, le=1)
        """The share of the clients drawn each round after that."""
        beta: PositiveFloat | Literal["auto"] = "auto"
        """β, the softmax's temperature; auto is 1/150, raised until no chance is under a tenth of another."""
        renormalise: bool = True
        """Let the weights of the drawn clients sum to 1."""

    options: Options
    rewards_online = True

    def setup(self) -> None:
        self.screen = Screen(self)
        self.valuer = Valuer(self, self.options.valuation, self.clients)
        self.model = self.federation.initial
        self.sizes = np.zeros(self.clients)
        self.history = np.empty((0, self.clients))
        options, rounds = self.options, self.federation.config.rounds
        self.last = int(options.cap * rounds)
        self.window = max(2, min(rounds // 7, self.clients, _WIDEST)) if options.window == "auto" else options.window
        tested = min(self.window, _WIDEST) if options.tested == "auto" else options.tested
        self.watched = self.rng("watched").permutation(self.clients)[: min(tested, self.clients - 1)]
        self.drawn: Ints = np.arange(self.clients)
        self.valuing = True

    def select(self, number: int) -> Iterable[int]:
        return self.drawn

    def decide(self, round_: Round) -> Decision:
        round_ = self.screen(round_)
        return self._value(round_) if self.valuing else self._sample(round_)

    def _value(self, round_: Round) -> Decision:
        """Stage 1: FedAvg with everyone, until the mean values settle."""
        options = self.options
        self.sizes[round_.clients] = round_.sizes
        factors = capping(round_.updates) if options.normalise else None
        valued = self.valuer(round_, self.model, round_.weights, factors)
        self.model = self.model + round_.combined(round_.weights)
        values, errors = (spread(column, round_.clients, self.clients) for column in (valued.values, valued.errors))
        self.history = np.vstack([self.history, values])

        # A round that a client missed counts as one of its mean value.
        known = np.isfinite(self.history)
        self.psi = np.where(known, self.history, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        watched = np.where(known, self.history, self.psi)[:, self.watched]
        p_value = settled_p_value(watched, self.window) if self._has_power(round_.number) else np.nan
        if (settled := p_value > options.alpha) or round_.number >= self.last:
            self._freeze(round_.number, settled)
        everyone = dict.fromkeys(range(self.clients), Replace(self.model))
        return Decision(everyone, values, shares=1.0, columns={"value_error": errors, "p_value": p_value})

    def _has_power(self, number: int) -> bool:
        tested = len(self.watched)
        if not self.options.guard or not tested:
            return True
        # The rounds before the window must be able to show how all the watched values vary.
        is_long_enough = number > max(self.window, tested) and number >= min(self.window + tested + 2, self.last - 1)
        return is_long_enough and least_p_value(number, tested, self.window) < self.options.alpha

    def _freeze(self, number: int, settled: bool) -> None:
        self.valuing = False
        safe_beta = max(_PAPER_BETA, float(np.ptp(self.psi) / np.log(_WIDEST_ODDS)))
        self.beta = safe_beta if self.options.beta == "auto" else self.options.beta
        self.drawn = self._draw(number + 1)
        self.facts |= {"stop_round": number, "stopped_by_cap": not settled, "beta": self.beta}
        if not settled:
            self.notes.append(f"The cap, not the test, ended sync's valuation stage, at round {number}.")

    def _sample(self, round_: Round) -> Decision:
        """Stage 2: only the drawn clients trained. Those drawn for the next round get the new model."""
        weights = round_.weights if self.options.renormalise else self.sizes[round_.clients] / max(1, self.sizes.sum())
        self.model = self.model + round_.combined(weights)
        self.drawn = self._draw(round_.number + 1)
        rho = softmax(self.psi / self.beta)
        rewards = dict.fromkeys(self.drawn.tolist(), Replace(self.model))
        return Decision(rewards, self.psi, shares=rho / rho.max(), columns={"rho": rho})

    def _draw(self, number: int) -> Ints:
        return draw(self.psi / self.beta, self.federation.members, self.options.fraction, self.rng("draw", number))
