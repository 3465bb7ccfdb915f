"""The valuation that a strategy lets its user swap. See docs/valuation.md."""

from functools import partial
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from fedfair import Round, Settings, Strategy, plugins
from fedfair.errors import InputError
from fedfair.valuation import (
    Sampler,
    Truncation,
    Valuation,
    check_sampler,
    choose_method,
    game_values,
    scaled,
    shapley_values,
    validation_game,
)
from fedfair.vectors import Floats, Vector


class AccuracyOptions(Settings):
    """How the game of validation scores is solved."""

    sampler: Sampler = "orders"
    """The accuracy game's sampler: random orders, pasf, exact, or loo for leave-one-out."""
    orders: int = Field(10, ge=2, le=10_000)
    """The accuracy game scores at most this many models a client and round."""
    rows: PositiveInt = 500
    """The validation rows that the accuracy game scores on."""
    skip: NonNegativeFloat = 0.01
    """The accuracy game values everyone at 0 in a round that moves the score by no more than this."""
    tolerance: NonNegativeFloat = 0.001
    """The accuracy game ends an order once its score is nearer than this to everyone's."""


class Valuer:
    """Values a round's updates, by their geometry or by the validation scores that they lead to."""

    def __init__(self, strategy: Strategy, choice: Any, players: int) -> None:
        self._strategy = strategy
        self._options: AccuracyOptions = strategy.options
        is_own = plugins.is_plugin("valuation", choice)
        self._own = plugins.bound("valuation", choice, strategy.federation.config.options) if is_own else None
        self.method: Any = choice if is_own or choice == "accuracy" else choose_method(choice, players)
        if choice == "accuracy":
            check_sampler(self._options.sampler, players)
        elif self._options.sampler != "orders":
            raise InputError(
                f"The sampler belongs to the valuation accuracy, not {choice}. "
                f"Leave it out, and set valuation to {self._options.sampler}; or set valuation to accuracy."
            )

    def __call__(self, round_: Round, model: Vector, weights: Floats, factors: Floats | None = None) -> Valuation:
        """The values of the round's updates to `model`, each taken at `factors` times its length."""
        options, rng = self._options, self._strategy.rng("orders", round_.number)
        if self._own is None and self.method != "accuracy":  # in these games a factor is one more weight
            weights = weights if factors is None else weights * factors
            return shapley_values(round_.updates, weights=weights, method=self.method, seed=rng)
        updates = round_.updates if factors is None else scaled(round_.updates, factors)
        if self._own is not None:
            told = {"rng": rng, "model": model, "validate": self._strategy.federation.validate}
            values = np.asarray(self._own(updates.copy(), weights.copy(), **told), dtype=np.float64)
            if values.shape != weights.shape or not np.isfinite(values).all():
                raise ValueError(f"the valuation {plugins.short_name(self.method)} must give a finite number a client")
            return Valuation(values, np.zeros_like(values), self.method)
        game = validation_game(partial(self._strategy.federation.validate, rows=options.rows), model, updates, weights)
        truncation = Truncation(options.skip, options.tolerance)
        return game_values(game, sampler=options.sampler, orders=options.orders, truncation=truncation, seed=rng)
