"""Nagalapatti and Narayanam, "Game of Gradients: Mitigating Irrelevant Clients …", AAAI 2021.

See docs/baselines.md.
"""

from collections.abc import Iterable

import numpy as np
from pydantic import Field

from fedfair import Decision, Replace, Round, Strategy
from fedfair.vectors import Ints

from .members import draw, quota, spread
from .valuing import AccuracyOptions, Valuer


class GoG(Strategy):
    """The more a client's updates raise the validation score, the more often it is drawn to train."""

    class Options(AccuracyOptions):
        fraction: float = Field(0.4, gt=0, le=1)
        """The share of the clients drawn each round."""
        memory: float = Field(0.75, ge=0, lt=1)
        """The share of its relevance that a drawn client keeps."""

    options: Options

    def setup(self) -> None:
        self.valuer = Valuer(self, "accuracy", quota(self.options.fraction, self.clients))
        self.model = self.federation.initial
        self.relevance = np.full(self.clients, 1 / self.clients)
        self.drawn = self._draw(1)

    def select(self, number: int) -> Iterable[int]:
        return self.drawn

    def decide(self, round_: Round) -> Decision:
        trained = round_.sizes > 0
        weights = trained / (trained.sum() or 1)
        values = self.valuer(round_, self.model, weights).values
        self.model = self.model + round_.combined(weights)

        # The softmax suits accuracies. Values in larger units, such as a game's returns, would starve clients.
        bounded, memory = values / np.abs(values).max(initial=1), self.options.memory
        self.relevance[round_.clients] = memory * self.relevance[round_.clients] + (1 - memory) * bounded

        self.drawn = self._draw(round_.number + 1)
        return Decision(
            dict.fromkeys(self.drawn.tolist(), Replace(self.model)),
            spread(values, round_.clients, self.clients),
            shares=np.exp(self.relevance - self.relevance.max()),
            columns={"relevance": self.relevance.copy()},
        )

    def _draw(self, number: int) -> Ints:
        return draw(self.relevance, self.federation.members, self.options.fraction, self.rng("draw", number))
