"""How a member's ε is divided among all that it sends. Neighbouring data sets differ by one row, added or removed."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from fedfair.config.run import RunConfig
from fedfair.errors import InputError

_COUNT, _SUMMARY = 0.02, 0.2
"""Their parts of the budget, as shares of 1/σ²; a summary's is all the rest where nothing is trained."""
_ORDERS = [*(1 + step / 4 for step in range(1, 24)), *range(7, 33), 48, 64, 96, 128, 192, 256, 512]


class Budget(NamedTuple):
    """Noise multipliers: the deviation of the noise, over the most that one row can change. 0 where nothing is sent."""

    epsilon: float
    """What all of them spend together."""
    size: float
    summary: float
    gradient: float
    steps: int
    """The most noisy gradients."""


def budget_of(config: RunConfig, client: int, *, models: int, has_summary: bool) -> Budget:
    """For a client that trains so many `models` in every round."""
    epsilon = config.epsilon[client if len(config.epsilon) > 1 else 0]
    steps = models * config.rounds * config.epochs * config.dp_sgd.steps
    return _budget(epsilon, config.delta, steps, 1 / config.dp_sgd.steps, has_summary)


def gaussian_multiplier(epsilon: float, delta: float) -> float:
    """The least noise that makes one release (ε, δ)-private. This is exact (Balle and Wang, 2018)."""

    def is_enough(sigma: float) -> bool:
        upper, lower = (log_ndtr(side / (2 * sigma) - epsilon * sigma) for side in (1, -1))
        return bool(np.exp(upper) - np.exp(epsilon + lower) <= delta)

    return _least(is_enough, 40)


@cache
def _budget(epsilon: float, delta: float, steps: int, rate: float, has_summary: bool) -> Budget:
    whole = gaussian_multiplier(epsilon, delta)
    if not steps:
        return Budget(epsilon, whole / _COUNT**0.5, whole / (1 - _COUNT) ** 0.5, 0, 0)
    if not find_spec("opacus"):
        raise InputError("Training with --epsilon needs Opacus: pip install 'fedfair[privacy]'. once needs nothing.")
    from opacus.accountants.analysis import rdp

    def renyi(sigma: float, rate: float, steps: int) -> Any:
        return rdp.compute_rdp(q=rate, noise_multiplier=sigma, steps=steps, orders=_ORDERS)

    sums = renyi(whole / (_COUNT + _SUMMARY * has_summary) ** 0.5, 1, 1)

    def spent(sigma: float) -> float:
        return float(rdp.get_privacy_spent(orders=_ORDERS, rdp=sums + renyi(sigma, rate, steps), delta=delta)[0])

    gradient = _least(lambda sigma: spent(sigma) <= epsilon, 14)
    return Budget(spent(gradient), whole / _COUNT**0.5, has_summary * whole / _SUMMARY**0.5, gradient, steps)


def _least(is_enough: Callable[[float], bool], halvings: int) -> float:
    low, high = 0.02, 1e5
    for _ in range(halvings):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def privacy_figures(config: RunConfig, budgets: Sequence[Budget | None]) -> dict[str, Any] | None:
    """For summary.json: the largest ε that was spent, δ, and all that is needed to check each member's."""
    if not (spent := [budget._asdict() for budget in budgets if budget]):
        return None
    figures = {"epsilon": max(each["epsilon"] for each in spent), "delta": config.delta}
    return figures | {"sampling_rate": 1 / config.dp_sgd.steps, "members": spent}
