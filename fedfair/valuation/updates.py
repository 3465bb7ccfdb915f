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


def capped(updates: Floats) -> Floats:
    """The rows, with those above their median length scaled down to it. Zero rows do not count."""
    own = lengths(updates)
    cap = np.median(own[own > 0]) if own.any() else 1
    return np.multiply(updates, cap / np.maximum(own, cap)[:, None], out=np.empty_like(updates))


def largest_entries(update: Vector, shares: Floats, tensor_sizes: Sequence[int]) -> list[Vector]:
    """For each share q, `update` with only the ⌈q·size⌉ largest magnitudes of each tensor kept.

    Equal shares get the same array. One sort a tensor serves them all.
    """
    distinct, which = np.unique(shares, return_inverse=True)
    rewards = np.zeros((len(distinct), len(update)), dtype=update.dtype)
    edges = np.cumsum(tensor_sizes)[:-1]
    for tensor, parts in zip(np.split(update, edges), np.split(rewards, edges, axis=1), strict=True):
        magnitudes = np.abs(tensor)
        rising = np.sort(magnitudes)
        for part, dropped in zip(parts, len(tensor) - np.ceil(distinct * len(tensor)).astype(int), strict=True):
            if dropped == len(tensor):
                continue
            least = rising[dropped]
            np.multiply(tensor, magnitudes >= least, out=part)
            # Ties go by position, so that they never let a client have more than its share.
            if least and (surplus := dropped - rising.searchsorted(least)):
                part[np.flatnonzero(magnitudes == least)[-surplus:]] = 0
    rows = list(rewards)
    return [rows[index] for index in which]


def relatedness(updates: Floats, others: Floats) -> Floats:
    """Updates × others: the covariance of their entries' signs, in standard errors.

    Noise, however large or lopsided, stays within a few of 0. Updates trained for one task lie far outside.
    """
    rows, columns = np.sign(updates), np.sign(others)
    for signs in (rows, columns):
        signs -= signs.mean(axis=1, keepdims=True)
    agreement = rows @ columns.T
    variance = np.square(rows, out=rows) @ np.square(columns, out=columns).T
    ratios: Floats = agreement / np.sqrt(np.maximum(variance, 1))
    return ratios
