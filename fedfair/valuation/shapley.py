"""Valuing any array of updates."""

from collections.abc import Iterator
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fedfair.errors import InputError, unknown
from fedfair.valuation import cosine_game
from fedfair.valuation.samplers import Valuation, game_values
from fedfair.vectors import Floats

Method = Literal["auto", "exact", "sampled", "pasf", "rough", "cosine", "dot", "loo"]
_EXACT_BY_DEFAULT = 20
_MOST_CLIENTS = {"exact": 24, "sampled": 2_000, "pasf": 500, "rough": 100}
_BLOCK_VALUES = 2**19


def shapley_values(
    updates: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    method: Method = "auto",
    blocks: int | None = None,
    seed: int | np.random.Generator = 0,
) -> Valuation:
    """Value each row of `updates` (clients × anything), scaled by its entry of `weights`.

    `exact`, `sampled` and `pasf` give the Shapley values of the game ν(S) = cos(sum of S, sum of all), and `auto`
    is exact up to 20 clients. `cosine` is the approximation cos(own update, sum of all), and `loo` is the fall in ν
    without the client. `dot` gives the Shapley values of the game ν(S) = ⟨sum of S, sum of all⟩. `sampled` draws
    `blocks` of 2N orders each; `pasf` spends the cost of `blocks` single orders. `rough` is ICML'23's estimate of the
    same values, from one coalition of each size a client, and has no errors.
    """
    rows, scale = _checked(updates, weights)
    method = choose_method(method, len(rows))
    errors: Floats = np.zeros(len(rows))
    if method in ("cosine", "dot", "loo"):
        values = _against_sum(rows, scale, method)
    elif method == "exact":
        values = cosine_game.exact(_gram(rows, scale))
    elif method == "rough":
        values, errors = cosine_game.rough(_gram(rows, scale), np.random.default_rng(seed)), errors + np.nan
    else:
        # A block covers more orders as N grows, so fewer blocks are needed.
        blocks = int(np.clip(2_000 // len(rows), 8, 64)) if blocks is None else blocks
        if blocks < 2:
            raise InputError(f"blocks cannot be {blocks}: a standard error needs at least 2.")
        if method == "pasf":
            return game_values(cosine_game.game(_gram(rows, scale)), sampler="pasf", orders=blocks, seed=seed)
        values, errors = cosine_game.sampled(_gram(rows, scale), blocks, np.random.default_rng(seed))
    return Valuation(values, errors, method)


def choose_method(method: Method, clients: int) -> Method:
    """What `method` means for this many clients, or an `InputError` if it cannot serve them."""
    if method not in get_args(Method):
        raise unknown("valuation", method, get_args(Method))
    if method == "auto":
        method = "exact" if clients <= _EXACT_BY_DEFAULT else "sampled"
    if clients > _MOST_CLIENTS.get(method, clients):
        other = "auto" if clients <= _MOST_CLIENTS["sampled"] else "cosine"
        raise InputError(
            f"The valuation {method} takes at most {_MOST_CLIENTS[method]:,} clients, not {clients:,}. "
            f"Use the valuation {other}."
        )
    return method


def _checked(updates: ArrayLike, weights: ArrayLike | None) -> tuple[NDArray[Any], Floats]:
    try:
        rows = np.asarray(updates)
    except ValueError as error:
        raise InputError("The updates differ in length. Give one row of the same size a client.") from error
    if rows.ndim < 2 or not rows.size or rows.dtype.kind not in "biuf":
        raise InputError(f"The updates are {rows.dtype} of shape {rows.shape}. Give one row of numbers a client.")
    rows = rows.reshape(len(rows), -1)
    if faulty := [place for place, row in enumerate(rows) if not np.isfinite(row).all()]:
        raise InputError(f"Update {faulty[0]} holds NaN or infinity. Leave that client out.")
    scale = np.ones(len(rows)) if weights is None else np.asarray(weights, dtype=np.float64)
    if scale.shape != (len(rows),) or not (np.isfinite(scale) & (scale >= 0)).all():
        raise InputError(f"The weights must be {len(rows)} numbers, one an update, and none below 0.")
    return rows, scale


def _wide_blocks(rows: NDArray[Any], scale: Floats) -> Iterator[Floats]:
    """The weighted updates in double precision, a few columns at a time to spare memory."""
    width = max(256, _BLOCK_VALUES // len(rows))
    for start in range(0, rows.shape[1], width):
        yield rows[:, start : start + width] * scale[:, None]


def _gram(rows: NDArray[Any], scale: Floats) -> Floats:
    return sum((block @ block.T for block in _wide_blocks(rows, scale)), np.zeros((len(rows), len(rows))))


def _against_sum(rows: NDArray[Any], scale: Floats, method: Method) -> Floats:
    """These need only the Gram matrix's row sums and diagonal, so they cost O(N) however many clients."""
    along, squares = np.zeros((2, len(rows)))
    for block in _wide_blocks(rows, scale):
        along += block @ block.sum(axis=0)
        squares += np.einsum("ij,ij->i", block, block)
    solve = cosine_game.leave_one_out if method == "loo" else cosine_game.approximate
    values: Floats = along if method == "dot" else solve(along, squares)
    return values
