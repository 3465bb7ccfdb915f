"""What cgsv shares with the baselines that differ from it in their shares: eci, dw, rr and eu."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from fedfair import Add, Decision, Round, Settings, Strategy
from fedfair.valuation import largest_entries, levelling, scaled
from fedfair.vectors import Floats, Vector


class LengthOptions(Settings):
    """The length that updates are scaled to."""

    gamma: PositiveFloat | Literal["median"] = "median"
    """Γ, the length that every update is scaled to; or each round's median length."""
    gamma_decay: bool = True
    """Let Γ decay with the learning rate, so that the models settle."""

    @classmethod
    def defaults_for(cls, kind: str, model: str) -> dict[str, Any]:
        return {"gamma": 0.5} if (kind, model) == ("digits", "cnn") else {}  # the paper's, for its MNIST network

    def factors(self, updates: Floats, decay: float) -> Floats:
        """What gives each update the length Γ, once the learning rate has fallen to `decay` times its first value."""
        if self.gamma == "median":
            return levelling(updates)
        return levelling(updates, self.gamma * decay if self.gamma_decay else self.gamma)


class MaskedDownload(Strategy):
    """Average the updates at one length. Each client gets the largest entries of that, in proportion to its merit."""

    class Options(LengthOptions):
        pass

    options: Options

    @abstractmethod
    def judge(self, round_: Round, aggregate: Vector) -> tuple[Floats, Floats]:
        """Every client's value in this round, and its merit so far, which is not below 0."""

    def decide(self, round_: Round) -> Decision:
        decay = self.federation.config.decay(round_.number)
        round_ = replace(round_, updates=scaled(round_.updates, self.options.factors(round_.updates, decay)))
        aggregate = round_.combined(round_.weights)
        values, merit = self.judge(round_, aggregate)
        shares = merit / merit.max() if merit.any() else np.ones(self.clients)
        rewards = largest_entries(aggregate, shares, self.federation.tensor_sizes)
        return Decision(dict(enumerate(map(Add, rewards))), values, shares)
