"""Valuing a few rounds in ways that owe nothing to the strategy, so that a report can say whether a rank holds."""

from functools import partial

import numpy as np

from fedfair.federation.round import Round
from fedfair.valuation import levelling, shapley_values
from fedfair.vectors import Floats

_ROUNDS = 5
_MOST_CLIENTS = 500


class Audit:
    """Each client's mean Shapley and leave-one-out value in the cosine game, over evenly spaced rounds."""

    def __init__(self, rounds: int, clients: int) -> None:
        self._due = set(np.linspace(1, rounds, _ROUNDS).round()) if 1 < clients <= _MOST_CLIENTS else set()
        self._clients = clients
        self._values: list[list[Floats]] = []

    def record(self, round_: Round) -> None:
        """Value this round if it is due, and everyone trained."""
        if round_.number in self._due and len(round_.clients) == self._clients:
            weights = round_.weights * levelling(round_.updates)
            value = partial(shapley_values, round_.updates, weights=weights, blocks=4, seed=round_.number)
            self._values.append([value(method="auto").values, value(method="loo").values])

    def columns(self) -> dict[str, Floats]:
        """The columns of clients.csv; none if no round was valued."""
        means = np.mean(self._values, axis=0) if self._values else []
        return dict(zip(("shapley", "leave_one_out"), means, strict=False))
