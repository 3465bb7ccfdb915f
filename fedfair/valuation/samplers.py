"""Ways to value the players of any game: every coalition, sampled orders, PASF, and leave-one-out."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.special import comb

from fedfair.errors import InputError, unknown
from fedfair.valuation.games import Game
from fedfair.vectors import Floats

Sampler = Literal["orders", "pasf", "exact", "loo"]
_MOST_PLAYERS = {"exact": 20, "orders": 2_000, "pasf": 2_000, "loo": 2_000}
_XI = 1e-3
"""PASF's ξ: an error this small is fine even for a player who is worth nothing."""


@dataclass(frozen=True)
class Valuation:
    """A value for each client, its standard error (0 unless sampled), and the method that gave them."""

    values: Floats
    errors: Floats
    method: str


@dataclass(frozen=True)
class Truncation:
    """GTG-Shapley's two savings (Liu et al., 2022), in the utility's units. Each biases values; 0 turns it off."""

    skip: float = 0.0
    """Value everyone at 0 if all of them together move the utility by no more than this."""
    tolerance: float = 0.0
    """End an order once it is nearer than this to everyone's utility: the players left add 0."""


def game_values(
    game: Game,
    *,
    sampler: Sampler = "orders",
    orders: int = 10,
    truncation: Truncation = Truncation(),
    seed: int | np.random.Generator = 0,
) -> Valuation:
    """Each player's Shapley value or, with the sampler `loo`, what everyone loses without it.

    `orders` and `pasf` ask about at most `orders` × N coalitions, and are exact where that covers all 2^N.
    """
    check_sampler(sampler, game.players)
    if orders < 2:
        raise InputError(f"orders cannot be {orders}: a standard error needs at least 2.")
    zeros, (empty, full) = np.zeros(game.players), game.ends()
    # Accuracies differ by whole rows, so a move often equals `skip` but for rounding.
    if truncation.skip and abs(full - empty) <= truncation.skip * (1 + 1e-9):
        return Valuation(zeros, zeros, "skipped")
    if sampler == "loo":
        return Valuation(full - game.worth(~np.eye(game.players, dtype=bool)), zeros, sampler)
    if sampler == "exact" or 2**game.players <= orders * game.players:
        members = np.arange(2**game.players)[:, None] >> np.arange(game.players) & 1
        return Valuation(from_every_coalition(game.worth(members.astype(bool))), zeros, "exact")
    sample = _pasf if sampler == "pasf" else _orders
    return Valuation(*sample(game, orders, truncation.tolerance, np.random.default_rng(seed)), sampler)


def check_sampler(sampler: Sampler, players: int) -> None:
    """Raise `InputError` unless `sampler` can serve this many players."""
    if sampler not in get_args(Sampler):
        raise unknown("sampler", sampler, get_args(Sampler))
    if players > _MOST_PLAYERS[sampler]:
        raise InputError(
            f"The sampler {sampler} takes at most {_MOST_PLAYERS[sampler]:,} clients at once, not {players:,}. "
            f"Use {'the sampler orders' if players <= _MOST_PLAYERS['orders'] else 'fewer clients'}."
        )


def from_every_coalition(worth: Floats) -> Floats:
    """The Shapley values, where coalition S sits at the index whose bit i says whether i ∈ S."""
    players = len(worth).bit_length() - 1
    # A coalition of size s counts for its members with weight w(s − 1), and against the others with w(s).
    weight = np.append(1 / (players * comb(players - 1, np.arange(players))), 0.0)
    sizes = np.bitwise_count(np.arange(len(worth)))
    against = weight[sizes] @ worth
    credit = (weight + np.roll(weight, 1))[sizes] * worth
    values = np.empty(players)
    for i in reversed(range(players)):
        without, with_ = credit.reshape(2, -1)
        values[i] = with_.sum() - against
        credit = without + with_
    return values


def _orders(game: Game, orders: int, tolerance: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    marginals = _marginals(game, orders, tolerance, rng)
    return marginals.mean(axis=0), marginals.std(axis=0, ddof=1) / np.sqrt(orders)


def _pasf(game: Game, orders: int, tolerance: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Zhou et al., AAAI 2023: after a start on orders, each sample goes to the player known least well."""
    start = _marginals(game, max(2, orders // 2), tolerance, rng)
    counts, means = np.full(game.players, len(start)), start.mean(axis=0)
    squares = ((start - means) ** 2).sum(axis=0)
    for _ in range((orders - len(start)) * game.players // 2):
        # The inverse of the paper's fidelity score, which a variance of 0 would make infinite.
        player = (squares / (counts * (counts - 1)) / (np.abs(means) + _XI) ** 2).argmax()
        places = rng.permutation(game.players)
        before, after = game.worth(np.array([places < places[player], places <= places[player]]))
        surprise = after - before - means[player]
        counts[player] += 1
        means[player] += surprise / counts[player]
        squares[player] += surprise * (after - before - means[player])
    return means, np.sqrt(squares / (counts * (counts - 1)))


def _marginals(game: Game, orders: int, tolerance: float, rng: np.random.Generator) -> Floats:
    """Orders × players: what each adds to those before it. The orders advance together, as one batch."""
    # The first place matters most, so the players take it in turn.
    keys = rng.random((orders, game.players))
    keys[np.arange(orders), np.resize(rng.permutation(game.players), orders)] = -1
    empty, full = game.ends()
    marginals, members = np.zeros(keys.shape), np.zeros(keys.shape, dtype=bool)
    reached, live = np.full(orders, empty), np.arange(orders)
    for joining in keys.argsort(axis=1).T:
        members[live, joining[live]] = True
        worth = game.worth(members[live])
        marginals[live, joining[live]] = worth - reached[live]
        reached[live] = worth
        live = live[np.abs(full - worth) >= tolerance]
    return marginals
