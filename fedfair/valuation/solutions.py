"""Shapley, Banzhaf, least-core and leave-one-out values of any game, from all its coalitions or from a sample.

The first two are least-squares fits to the coalitions' worths (Charnes et al., 1988; Hammer and Holzman, 1992). So
every coalition informs every value, and the fit is exact once all are known.
"""

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Literal, Self, get_args

import numpy as np

from fedfair.errors import InputError, unknown
from fedfair.valuation.games import Game
from fedfair.valuation.samplers import Valuation
from fedfair.vectors import Bools, Floats, Ints

Solution = Literal["shapley", "banzhaf", "least-core", "leave-one-out"]
MOST_PLAYERS = 500
BLOCKS = 20
"""A standard error comes from leaving out each of this many parts of a sample in turn: the jackknife."""
_FEWEST_OF_A_SIZE = 4


@dataclass(frozen=True)
class Design:
    """The coalitions to ask about. The first are nobody, everyone, and everyone but each player in turn."""

    solution: Solution
    coalitions: Bools
    blocks: Ints
    """Each one's part of the sample; -1 if it was not left to chance."""

    @classmethod
    def of(cls, players: int, solution: Solution, budget: int | None, rng: np.random.Generator) -> Self:
        """Every coalition if `budget` allows, and otherwise about that many."""
        if solution not in get_args(Solution):
            raise unknown("solution", solution, get_args(Solution))
        if players > MOST_PLAYERS:
            raise InputError(f"At most {MOST_PLAYERS} members can be valued at once, not {players:,}. Group them.")
        budget = max(budget or max(1_024, 30 * players), 10 * players)
        counts = dict.fromkeys([0, players, players - 1, 1][: 3 if solution == "leave-one-out" else 4], budget)
        if solution != "leave-one-out":
            counts |= _counts_by_size(players, solution, budget)
        parts = [_of_size(players, size, count, rng) for size, count in counts.items()]
        if players == 1:  # everyone but the only player is nobody again
            parts.append(parts[0])
        is_drawn = np.concatenate([np.full(len(part), len(part) < comb(players, part[0].sum())) for part in parts])
        return cls(solution, np.concatenate(parts), np.where(is_drawn, np.arange(len(is_drawn)) % BLOCKS, -1))

    @property
    def is_exact(self) -> bool:
        return bool((self.blocks < 0).all())

    def losses(self, worths: Floats) -> Floats:
        """What everyone loses without each player."""
        losses: Floats = worths[1] - worths[2 : 2 + self.coalitions.shape[1]]
        return losses

    def values(self, worths: Floats, without_block: int | None = None) -> Floats:
        """Each player's value, given each coalition's worth."""
        if self.solution == "leave-one-out" or self.coalitions.shape[1] == 1:
            return self.losses(worths)
        kept = self.blocks != (BLOCKS if without_block is None else without_block)
        solve = {"shapley": _shapley, "banzhaf": _banzhaf, "least-core": _least_core}[self.solution]
        return solve(self.coalitions[kept], worths[kept] - worths[0], self.blocks[kept] >= 0)


def solve_game(game: Game, solution: Solution = "shapley", *, budget: int | None = None, seed: int = 0) -> Valuation:
    """Return each player's value in `game` under `solution`, with its standard error.

    About `budget` coalitions are asked about: by default all for up to 10 players, and at least 30 a player.
    """
    design = Design.of(game.players, solution, budget, np.random.default_rng(seed))
    values = design.values(worths := game.worth(design.coalitions))
    repeats = [values if design.is_exact else design.values(worths, block) for block in range(BLOCKS)]
    return Valuation(values, jackknife(np.array(repeats)), solution)


def jackknife(repeats: Floats) -> Floats:
    """The standard error of a figure, given as one row for each part of the sample that was left out."""
    errors: Floats = np.sqrt((len(repeats) - 1) * (repeats - repeats[0]).var(axis=0))
    return errors


def _counts_by_size(players: int, solution: Solution, budget: int) -> dict[int, int]:
    """Each size gets the budget in proportion to its weight in the fit. What a size cannot use goes to the others."""
    sizes = sorted(range(2, players - 1), key=lambda size: comb(players, size))
    weights = [_size_weight(players, size, solution) for size in sizes]
    counts, left = {}, budget - 2 * players - 2
    for place, size in enumerate(sizes):
        share = round(left * weights[place] / sum(weights[place:]))
        counts[size] = comb(players, size) if 2**players <= budget else max(_FEWEST_OF_A_SIZE, share)
        left -= min(counts[size], comb(players, size))
    return counts


def _size_weight(players: int, size: int, solution: Solution) -> float:
    return comb(players, size) / 2**players if solution == "banzhaf" else 1 / (size * (players - size))


def _of_size(players: int, size: int, count: int, rng: np.random.Generator) -> Bools:
    if count < comb(players, size):
        return rng.random((count, players)).argsort(axis=1) < size
    if size == players - 1:
        return ~np.eye(players, dtype=bool)
    return np.array([np.isin(np.arange(players), members) for members in combinations(range(players), size)])


def _shapley(coalitions: Bools, worths: Floats, is_drawn: Bools) -> Floats:
    """Only differences within one size matter. Taking out each size's mean takes out most of the sampling error."""
    players, sizes = coalitions.shape[1], coalitions.sum(axis=1)
    rows = np.column_stack([coalitions, worths])
    for size in np.unique(sizes):
        own = sizes == size
        rows[own] -= rows[own].mean(axis=0)
        if 0 < size < players:
            rows[own] *= np.sqrt(_size_weight(players, size, "shapley") / max(1, own.sum() - is_drawn[own].any()))
    products = rows.T @ rows
    # The added constant holds the sum of the differences at 0.
    differences = np.linalg.solve(products[:-1, :-1] + products[0, 0], products[:-1, -1])
    values: Floats = differences + worths[1] / players
    return values


def _banzhaf(coalitions: Bools, worths: Floats, _is_drawn: Bools) -> Floats:
    players, sizes = coalitions.shape[1], coalitions.sum(axis=1)
    weights = np.array([_size_weight(players, size, "banzhaf") for size in range(players + 1)])
    # The square is orthogonal to each player's column. It takes diminishing returns out of the sampling error.
    rows = np.column_stack([coalitions, np.ones(len(sizes)), (sizes - players / 2) ** 2, worths])
    of_that_size = np.bincount(sizes)[sizes]
    shares = weights[sizes] / of_that_size
    products = (rows.T * shares) @ rows
    return np.linalg.solve(products[:-1, :-1], products[:-1, -1])[:players]


def _least_core(coalitions: Bools, worths: Floats, _is_drawn: Bools) -> Floats:
    """The division of everyone's worth that leaves the worst-served coalition least short; of those, the most even."""
    from scipy.optimize import linprog, nnls

    players, scale = coalitions.shape[1], np.abs(worths).max() or 1
    members, total, worths = coalitions[2:].astype(float), worths[1] / scale, worths[2:] / scale
    program = linprog(
        c=np.append(np.zeros(players), 1),
        A_ub=-np.column_stack([members, np.ones(len(members))]),
        b_ub=-worths,
        A_eq=[np.append(np.ones(players), 0)],
        b_eq=[total],
        bounds=(None, None),
    )
    shortfall = np.asarray(program.x)[-1]
    # The nearest such point to an even division, by Lawson and Hanson's least-distance programming.
    parts = members.mean(axis=1)
    system = np.vstack([(members - parts[:, None]).T, worths - shortfall - 1e-7 - parts * total])
    target = np.append(np.zeros(players), 1)
    residual = system @ nnls(system, target, maxiter=50 * len(members))[0] - target
    values: Floats = scale * (total / players - residual[:-1] / residual[-1])
    return values
