"""Choosing some of the clients, going from those back to all, and what several rules ask of them."""

import numpy as np
from numpy.typing import ArrayLike

from fedfair import InputError, Strategy
from fedfair.data.dataset import Schema
from fedfair.vectors import Floats, Ints


def quota(fraction: float, clients: int) -> int:
    """How many of `clients` a `fraction` is: rounded down, but at least one."""
    return max(1, int(fraction * clients + 1e-9))


def draw(logits: Floats, members: Ints, fraction: float, rng: np.random.Generator) -> Ints:
    """Draw a `fraction` of `members` by softmax(`logits`). Gumbel noise does that even where the softmax underflows."""
    keys = logits + rng.gumbel(size=len(logits))
    return members[np.argsort(-keys[members])[: quota(fraction, len(members))]]


def spread(values: ArrayLike, members: Ints, clients: int, absent: float = np.nan) -> Floats:
    """One number for every client: `values` for `members`, and `absent` for the rest."""
    everyone = np.full(clients, absent, dtype=np.float64)
    everyone[members] = values
    return everyone


def standalone_scores(strategy: Strategy, rows: int | None = None) -> Floats:
    """The validation score of each client's standalone model, as far as that is trained."""
    return np.array(strategy.federation.validate(strategy.alone, rows))


def refuse_games(name: str, schema: Schema) -> None:
    """For a rule whose clients need rows."""
    if not schema.has_rows:
        raise InputError(f"{name} trains on rows, and a game has none. Choose another --strategy.")
