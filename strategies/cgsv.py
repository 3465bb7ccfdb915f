"""Xu et al., "Gradient-Driven Rewards to Guarantee Fairness in Collaborative Machine Learning", NeurIPS 2021.

The numbered steps are those of docs/cgsv.md.
"""

import numpy as np
from pydantic import Field, PositiveFloat

from fedfair import Add, Decision, Round, Strategy
from fedfair.valuation import largest_entries

from .masked import LengthOptions
from .members import spread
from .screening import Screen, ScreenOptions
from .valuing import AccuracyOptions, Valuer


class CGSV(Strategy):
    """The more a client's updates agree with the aggregate, the more of the aggregate it gets."""

    class Options(AccuracyOptions, ScreenOptions, LengthOptions):
        valuation: str = "cosine"
        """cosine is the paper's approximation; also auto, exact, sampled, pasf, dot, loo, accuracy or file.py:name."""
        memory: float = Field(0.95, ge=0, lt=1)
        """The share of its importance r that a client keeps each round."""
        beta: PositiveFloat = 1.0
        """β, the altruism: the larger, the nearer every share is to 1."""
        power: PositiveFloat = 3.0
        """Shares are raised to this power. At the paper's 1, rewards hardly differ."""
        relative: bool = False
        """Divide r by its maximum before tanh, so that β matters however many clients there are."""

    options: Options

    def setup(self) -> None:
        self.screen = Screen(self)
        self.valuer = Valuer(self, self.options.valuation, self.clients)
        self.model = self.federation.initial
        self.importance = np.zeros(self.clients)

    def decide(self, round_: Round) -> Decision:
        options, members, round_ = self.options, round_.clients, self.screen(round_)

        # 1. Normalise and aggregate.
        factors = options.factors(round_.updates, self.federation.config.decay(round_.number))
        weights = self.importance[members] if round_.number > 1 else round_.weights
        if len(members) < self.clients:  # those who came stand for everyone
            weights = weights / (weights.sum() or 1)
        aggregate = round_.combined(weights * factors)

        # 2. Value. A Shapley value grows with its own weight, so with r as weights it would run away.
        method = self.valuer.method
        valued = self.valuer(round_, self.model, weights if method == "cosine" else round_.weights, factors)
        self.model = self.model + aggregate

        # 3. Update the importance. The paper's floor shrinks past 100 clients, or it would level them all.
        earned = spread(valued.values, members, self.clients, absent=0)
        if method not in ("cosine", "exact", "sampled", "pasf", "rough", "dot") and earned.any():
            earned /= np.abs(earned).sum()  # else small values would never rise off the floor
        importance = options.memory * self.importance + (1 - options.memory) * earned
        importance = np.maximum(importance, min(1e-3, 0.1 / self.clients))
        self.importance = importance / importance.sum()

        # 4. Turn importance into shares.
        levels = np.tanh(options.beta * self.importance / (self.importance.max() if options.relative else 1))
        shares = (levels / levels.max()) ** options.power

        # 5. Reward each client with its share of the aggregate.
        rewards = largest_entries(aggregate, shares, self.federation.tensor_sizes)
        values, errors = (spread(column, members, self.clients) for column in (valued.values, valued.errors))
        columns = {"value_error": errors, "importance": self.importance}
        return Decision(dict(enumerate(map(Add, rewards))), values, shares, columns)
