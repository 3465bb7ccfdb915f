"""ρ-Shapley targets for rewards that can be copied (Sim et al., ICML 2020). See docs/share.md."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from fedfair.valuation.games import Game
from fedfair.valuation.solutions import Design
from fedfair.vectors import Floats

Promise = Literal["stable", "rational"]
_EXACT_COALITIONS = 2**12


@dataclass(frozen=True)
class Standing:
    """Where each party stands in a game. Worths are counted from that of nobody."""

    values: Floats
    alone: Floats
    together: Floats
    """The most that it could get with some of those who are worth no more than itself."""
    whole: float
    nobody: float
    is_exact: bool

    @classmethod
    def of(cls, game: Game, rng: np.random.Generator) -> Self:
        """Exact for up to 12 parties."""
        design = Design.of(game.players, "shapley", max(_EXACT_COALITIONS, 30 * game.players), rng)
        nobody, whole = game.ends()
        values = design.values(game.worth(design.coalitions))
        no_better = values <= values[:, None] + 1e-9 * np.abs(values).max()
        coalitions = np.vstack([np.eye(game.players, dtype=bool), no_better, design.coalitions])
        worths = game.worth(coalitions) - nobody
        led = [coalitions[:, party] & ~coalitions[:, ~own].any(axis=1) for party, own in enumerate(no_better)]
        together = np.array([worths[own].max() for own in led])
        return cls(values, worths[: game.players], together, whole - nobody, nobody, design.is_exact)

    @property
    def shares(self) -> Floats:
        """Each value over the largest; 0 for a party that is worth nothing."""
        return np.maximum(self.values, 0) / max(float(self.values.max()), 1e-300)

    def floors(self, promise: Promise) -> Floats:
        return self.together if promise == "stable" else self.alone

    def largest_rho(self, promise: Promise) -> float:
        """The ρ, at most 1, up to which targets keep the promise. A floor that no reward can reach sets no bound."""
        floors, shares = self.floors(promise), self.shares
        binds = (floors > 0) & (floors < self.whole) & (shares > 0) & (shares < 1 - 1e-9)
        return float((np.log(floors[binds] / self.whole) / np.log(shares[binds])).min(initial=1))

    def targets(self, rho: float, top: float | None = None) -> Floats:
        """top · share^ρ, and never less than alone."""
        earned = np.where(self.shares > 0, (self.whole if top is None else top) * self.shares**rho, -np.inf)
        return np.maximum(earned, self.alone)

    def conditions(self, rewards: Floats, tolerance: float = 1e-6) -> dict[str, bool]:
        """Which of the conditions `rewards` meet, to within `tolerance` times everyone's worth."""
        slack = tolerance * abs(self.whole)
        no_worse = self.values[:, None] >= self.values - 1e-9 * np.abs(self.values).max()
        return {
            "feasible": bool((rewards <= self.whole + slack).all()),
            "efficient": bool(rewards.max() >= self.whole - slack),
            "rational": bool((rewards >= self.alone - slack).all()),
            "stable": bool((rewards >= self.together - slack).all()),
            "fair": bool((rewards[:, None] >= rewards - slack)[no_worse].all()),
        }
