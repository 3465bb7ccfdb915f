"""fedfair compare --strategy fedavg,cgsv,examples/strategy.py:Blend --set Blend.least=0.3"""

import numpy as np

import fedfair


class Blend(fedfair.Strategy):
    """The more a client has been worth, the nearer it is drawn to the shared model."""

    class Options(fedfair.Settings):
        least: float = 0.1

    def setup(self) -> None:
        self.model, self.worth = self.federation.initial, np.full(self.clients, 1e-9)

    def decide(self, round_: fedfair.Round) -> fedfair.Decision:
        self.model = self.model + round_.combined(round_.weights)
        self.worth[round_.clients] += fedfair.shapley_values(round_.updates, weights=round_.weights).values.clip(0)
        shares = np.maximum(self.worth / self.worth.max(), self.options.least)
        rewards = {c: fedfair.Add(shares[c] * (self.model - self.held[c])) for c in range(self.clients)}
        return fedfair.Decision(rewards, values=self.worth / self.worth.sum(), shares=shares)
