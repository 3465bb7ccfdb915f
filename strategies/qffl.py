"""Li et al., "Fair Resource Allocation in Federated Learning", ICLR 2020: q-FedAvg. See docs/baselines.md."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from fedfair import Add, Decision, Round, Settings, Strategy
from fedfair.valuation import lengths

_LEAST_LOSS = 1e-10


class QFFL(Strategy):
    """Everyone gets the same model, in which the clients that it serves worst weigh most."""

    needs_losses = True

    class Options(Settings):
        q: NonNegativeFloat = 0.01
        """A client weighs its loss to the power q. A larger q also shortens the step."""
        lipschitz: NonNegativeFloat | Literal["auto"] = "auto"
        """L, which shortens the step. auto is 1/lr under sgd, and 0 under adam, whose step is no gradient."""

    options: Options

    def decide(self, round_: Round) -> Decision:
        q, lipschitz, config = self.options.q, self.options.lipschitz, self.federation.config
        if lipschitz == "auto":
            lipschitz = 1 / (config.lr * config.decay(round_.number)) if config.optimizer == "sgd" else 0

        # With g = −LΔ, the paper's step is Σ F^q Δ / Σ F^q (1 + qL‖Δ‖²/F). Scaling F^q keeps it from overflowing.
        losses = np.maximum(round_.losses, _LEAST_LOSS)
        weights = (round_.sizes > 0) * (losses / losses.max()) ** q
        damped = weights @ (1 + q * lipschitz * lengths(round_.updates) ** 2 / losses)
        reward = Add(round_.combined(weights / (damped or 1)))
        return Decision(dict.fromkeys(range(self.clients), reward), shares=1.0)
