"""What a sampler asks of a game, and the game of validation scores."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from fedfair.errors import InputError
from fedfair.vectors import Bools, Floats, Vector

_VALUES_AT_ONCE = 2**24


class Game:
    """Players and their `utility`, which is asked about each coalition at most once.

    `utility` takes coalitions as the rows of a Boolean matrix, one column a player, and gives a number a row.
    """

    def __init__(self, players: int, utility: Callable[[Bools], ArrayLike]) -> None:
        if players < 1:
            raise InputError(f"A game cannot have {players} players. Give it at least one.")
        self.players = players
        self._utility = utility
        self._known: dict[bytes, float] = {}

    @property
    def evaluations(self) -> int:
        """How many coalitions the utility has been asked about."""
        return len(self._known)

    def worth(self, coalitions: Bools) -> Floats:
        """The utility of each row."""
        keys = [row.tobytes() for row in np.packbits(coalitions, axis=1)]
        if fresh := {key: row for row, key in enumerate(keys) if key not in self._known}:
            found = np.asarray(self._utility(coalitions[list(fresh.values())]), dtype=np.float64)
            if found.shape != (len(fresh),) or not np.isfinite(found).all():
                raise InputError(f"The utility must give one finite number for each of {len(fresh)} coalitions.")
            self._known.update(zip(fresh, found.tolist(), strict=True))
        return np.array([self._known[key] for key in keys])

    def ends(self) -> Floats:
        """The utility of nobody, and of everyone."""
        return self.worth(np.repeat([[False], [True]], self.players, axis=1))


def validation_game(
    score: Callable[[Sequence[Vector]], Sequence[float]], model: Vector, updates: Floats, weights: Floats
) -> Game:
    """A coalition is worth the `score` of `model` plus the weighted mean of its members' updates."""

    def utility(coalitions: Bools) -> list[float]:
        shares = coalitions * weights
        totals = shares.sum(axis=1, keepdims=True)
        shares = (shares / np.where(totals > 0, totals, 1)).astype(np.float32)
        step = max(1, _VALUES_AT_ONCE // len(model))
        batches = (model + shares[start : start + step] @ updates for start in range(0, len(shares), step))
        return [found for models in batches for found in score(list(models))]

    return Game(len(updates), utility)
