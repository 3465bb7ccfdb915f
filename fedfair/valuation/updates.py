"""Arithmetic on updates that several reward rules share."""

from collections.abc import Sequence

import numpy as np

from fedfair.vectors import Floats, Vector


def lengths(updates: Floats) -> Floats:
    """The Euclidean length of each row, summed in double precision so that a huge one cannot overflow."""
    squares: Floats = np.einsum("ij,ij->i", updates, updates, dtype=np.float64)
    return np.sqrt(squares)


def same_length(updates: Floats, length: float | None = None) -> Floats:
    """The rows scaled to one `length`, by default their median. A zero row stays zero."""
    own = lengths(updates)
    moved = own > 0
    scale = np.zeros_like(own)
    if moved.any():
        scale[moved] = (np.median(own[moved]) if length is None else length) / own[moved]
    return np.multiply(updates, scale[:, None], out=np.empty_like(updates))


def largest_entries(update: Vector, shares: Floats, tensor_sizes: Sequence[int]) -> list[Vector]:
    """For each share q, `update` with only the ⌈q·size⌉ largest magnitudes of each tensor kept."""
    ranks = np.empty(len(update), dtype=np.int32)
    start = 0
    for size in tensor_sizes:
        # A stable sort breaks ties by position, so a tie never lets a client have more than its share.
        order = np.argsort(-np.abs(update[start : start + size]), kind="stable")
        ranks[start + order] = np.arange(size)
        start += size
    sizes = np.array(tensor_sizes)
    return [update * (ranks < np.repeat(np.ceil(share * sizes).astype(np.int32), sizes)) for share in shares]
