"""The game ν(S) = cos(Σ_{i∈S} uᵢ, Σ uᵢ), solved from the Gram matrix of the uᵢ alone.

With G that matrix and b its row sums, ν(S) = Σ_{i∈S} bᵢ / √(Σ_{i,j∈S} Gᵢⱼ · Σ G). So no cost below depends on
the size of the model.
"""

from typing import SupportsFloat

import numpy as np

from fedfair.valuation.games import Game
from fedfair.valuation.samplers import from_every_coalition
from fedfair.vectors import Bools, Floats, Ints

_CANCELLED = 1e-13
"""A sum whose square is this small beside its terms' squares is rounding error, and has no direction."""


def exact(gram: Floats) -> Floats:
    """The Shapley values from all 2^N coalitions, in O(2^N)."""
    clients = len(gram)
    # Coalition S sits at the index whose bit i says whether i ∈ S.
    squares = np.zeros(1)
    for i in range(clients):
        squares = np.concatenate([squares, squares + gram[i, i] + 2 * _subset_sums(gram[i, :i])])
    along, lengths = _subset_sums(gram.sum(axis=1)), _subset_sums(gram.diagonal())
    return from_every_coalition(_cosines(along, squares, lengths, _whole(gram.sum(), gram.trace())))


def sampled(gram: Floats, blocks: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Unbiased Shapley values and their standard errors, in O(N²) a block.

    A block is the N rotations of one random order and of its reverse. It puts every client in every position
    twice, so it is both stratified and antithetic.
    """
    orders = [rng.permutation(len(gram)) for _ in range(blocks)]
    estimates = np.array([(_rotations(gram, order) + _rotations(gram, order[::-1])) / 2 for order in orders])
    return estimates.mean(axis=0), estimates.std(axis=0, ddof=1) / np.sqrt(blocks)


def rough(gram: Floats, rng: np.random.Generator) -> Floats:
    """Unbiased Shapley values from one random coalition of each size a client."""
    clients = len(gram)
    own = np.eye(clients, dtype=bool).repeat(clients, axis=0)
    ranks = np.where(own, 2, rng.random(own.shape)).argsort(axis=1).argsort(axis=1)
    others, worth = ranks < np.tile(np.arange(clients), clients)[:, None], game(gram).worth
    values: Floats = (worth(others | own) - worth(others)).reshape(clients, clients).mean(axis=1)
    return values


def approximate(row_sums: Floats, diagonal: Floats) -> Floats:
    """cos(uᵢ, Σ u): each client's worth alone, which NeurIPS'21 uses in place of its Shapley value."""
    return _cosines(row_sums, diagonal, diagonal, _whole(row_sums.sum(), diagonal.sum()))


def leave_one_out(row_sums: Floats, diagonal: Floats) -> Floats:
    """ν(everyone) − ν(everyone but i)."""
    total = row_sums.sum()
    whole = _whole(total, diagonal.sum())
    # The others' square comes by subtraction, so its rounding error is that of everyone's terms.
    terms = np.full_like(diagonal, diagonal.sum())
    return float(whole < np.inf) - _cosines(total - row_sums, total - 2 * row_sums + diagonal, terms, whole)


def game(gram: Floats) -> Game:
    """The game in the form that any sampler takes, at O(N²) a coalition."""
    row_sums, whole = gram.sum(axis=1), _whole(gram.sum(), gram.trace())

    def utility(coalitions: Bools) -> Floats:
        squares = ((coalitions @ gram) * coalitions).sum(axis=1)
        return _cosines(coalitions @ row_sums, squares, coalitions @ gram.diagonal(), whole)

    return Game(len(gram), utility)


def _rotations(gram: Floats, order: Ints) -> Floats:
    """Each client's mean marginal worth over the rotations of `order`."""
    places = np.arange(len(order))
    ahead = (places[:, None] + places) % len(order)
    behind = (places[:, None] - places) % len(order)
    # growth[p, k]: what the client in place p adds to the squared length of the k clients before it.
    products = gram[order[:, None], order[behind]]
    growth = 2 * products.cumsum(axis=1) - products[:, :1]
    # Row r is the rotation that starts at place r; column k is its first k + 1 clients.
    joining = order[ahead]
    along, lengths = gram.sum(axis=1)[joining].cumsum(axis=1), gram.diagonal()[joining].cumsum(axis=1)
    worth = _cosines(along, growth[ahead, places].cumsum(axis=1), lengths, _whole(gram.sum(), gram.trace()))
    marginals = np.diff(worth, axis=1, prepend=0)
    return np.bincount(joining.ravel(), marginals.ravel()) / len(order)


def _whole(square: SupportsFloat, term_squares: SupportsFloat) -> float:
    """The squared length of everyone's sum. Where that cancels, infinity makes every coalition worth 0."""
    return float(square) if float(square) > _CANCELLED * float(term_squares) else np.inf


def _cosines(along: Floats, squares: Floats, term_squares: Floats, whole: float) -> Floats:
    directed = squares > _CANCELLED * term_squares
    return np.where(directed, along, 0) / np.sqrt(np.where(directed, squares, 1) * whole)


def _subset_sums(terms: Floats) -> Floats:
    sums = np.zeros(1)
    for term in terms:
        sums = np.concatenate([sums, sums + term])
    return sums
