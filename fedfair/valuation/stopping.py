"""The test that ends the valuation stage of ICML'23 (its Proposition 1)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

_FLAT = 1e-7
"""A direction whose spread is this small beside the values themselves is rounding error."""


def settled_p_value(history: ArrayLike, window: int) -> float:
    """Hotelling's test of whether the last `window` rounds moved the mean of `history` (rounds × clients).

    A high p-value is no evidence of movement. It is NaN until there are more rounds than `window` and than
    clients. Directions in which the values never vary are left out, with their degrees of freedom.
    """
    values = np.asarray(history, dtype=np.float64)
    rounds, clients = values.shape
    if rounds <= max(window, clients):
        return float("nan")
    mean = values.mean(axis=0)
    _, spreads, directions = np.linalg.svd((values - mean) / np.sqrt(rounds - 1), full_matrices=False)
    varying = spreads > _FLAT * np.abs(values).max(initial=0)
    if not (rank := int(varying.sum())):
        return 1.0
    moved = directions[varying] @ (mean - values[:-window].mean(axis=0)) / spreads[varying]
    return _upper_tail(rounds * (moved @ moved), rounds, rank)


def least_p_value(rounds: int, clients: int, window: int) -> float:
    """The p-value of the plainest movement that so many rounds can show. Above α, the test has no power."""
    return _upper_tail((rounds - 1) * window / (rounds - window), rounds, clients)


def _upper_tail(t_squared: float, rounds: int, rank: int) -> float:
    return float(fdtrc(rank, rounds - rank, t_squared * (rounds - rank) / (rank * (rounds - 1))))
