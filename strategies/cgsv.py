"""Xu et al., "Gradient-Driven Rewards to Guarantee Fairness in Collaborative Machine Learning", NeurIPS 2021.

The numbered steps are those of docs/cgsv.md.
"""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from fedfair import Add, Decision, Round, Settings, Strategy
from fedfair.valuation import Method, choose_method, largest_entries, same_length, shapley_values


class CGSV(Strategy):
    """The more a client's updates agree with the aggregate, the more of the aggregate it gets."""

    class Options(Settings):
        valuation: Method = "cosine"
        """cosine is the paper's approximation; auto, exact and sampled give the Shapley value itself."""
        gamma: PositiveFloat | Literal["median"] = "median"
        """Γ, the length that every update is scaled to; or each round's median length."""
        gamma_decay: bool = True
        """Let Γ decay with the learning rate, so that the models settle."""
        memory: float = Field(0.95, ge=0, lt=1)
        """The share of its importance r that a client keeps each round."""
        beta: PositiveFloat = 1.0
        """β, the altruism: the larger, the nearer every share is to 1."""
        relative: bool = False
        """Divide r by its maximum before tanh, so that β matters however many clients there are."""

    options: Options

    def setup(self) -> None:
        self.method = choose_method(self.options.valuation, self.clients)
        self.importance = np.zeros(self.clients)

    def decide(self, round_: Round) -> Decision:
        options = self.options

        # 1. Normalise and aggregate.
        gamma = None if options.gamma == "median" else options.gamma
        if gamma is not None and options.gamma_decay:
            gamma *= self.federation.config.decay(round_.number)
        updates = same_length(round_.updates, gamma)
        weights = self.importance if round_.number > 1 else round_.weights
        aggregate = weights.astype(np.float32) @ updates

        # 2. Value. A Shapley value grows with its own weight, so with r as weights it would run away.
        valued = shapley_values(
            updates,
            weights=weights if self.method == "cosine" else round_.weights,
            method=self.method,
            seed=self.rng("orders", round_.number),
        )

        # 3. Update the importance. The paper's floor shrinks past 100 clients, or it would level them all.
        importance = options.memory * self.importance + (1 - options.memory) * valued.values
        importance = np.maximum(importance, min(1e-3, 0.1 / self.clients))
        self.importance = importance / importance.sum()

        # 4. Turn importance into shares.
        levels = np.tanh(options.beta * self.importance / (self.importance.max() if options.relative else 1))
        shares = levels / levels.max()

        # 5. Reward each client with its share of the aggregate.
        rewards = largest_entries(aggregate, shares, self.federation.tensor_sizes)
        columns = {"value_error": valued.errors, "importance": self.importance}
        return Decision(dict(enumerate(map(Add, rewards))), valued.values, shares, columns)
