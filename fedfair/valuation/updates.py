"""Arithmetic on updates that several reward rules share."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from math import ceil

import numpy as np

from fedfair.vectors import Deferred, Floats, Vector

_NEGLIGIBLE = 1e-30
"""A shorter row counts as zero, as its factor might not fit in single precision."""


def lengths(updates: Floats) -> Floats:
    """The Euclidean length of each row, summed in double precision so that a huge one cannot overflow."""
    squares: Floats = np.einsum("ij,ij->i", updates, updates, dtype=np.float64)
    return np.sqrt(squares)


def levelling(updates: Floats, length: float | None = None) -> Floats:
    """For each row, the factor that gives it one `length`, by default their median; 0 for a zero row."""
    own = lengths(updates)
    moved = own > _NEGLIGIBLE
    factors = np.zeros_like(own)
    if moved.any():
        factors[moved] = (np.median(own[moved]) if length is None else length) / own[moved]
    return factors


def capping(updates: Floats) -> Floats:
    """For each row, the factor that brings it down to their median length, or 1. Zero rows do not count."""
    factors = levelling(updates)
    return np.where(factors > 0, np.minimum(factors, 1), 1)


def scaled(updates: Floats, factors: Floats) -> Floats:
    """A copy of the rows, each times its factor."""
    return np.multiply(updates, factors[:, None], out=np.empty_like(updates))


def largest_entries(update: Vector, shares: Floats, tensor_sizes: Sequence[int]) -> list[Deferred]:
    """For each share q, `update` with only the ⌈q·size⌉ largest magnitudes of each tensor kept.

    Equal shares get the same object. One sort a tensor serves them all.
    """
    spans = list(pairwise(np.cumsum([0, *tensor_sizes]).tolist()))
    magnitudes = np.abs(update)
    sorted_tensors = [np.sort(magnitudes[start:end]) for start, end in spans]

    def keeping(share: float) -> Vector:
        kept = np.zeros(len(update), dtype=bool)
        for (start, end), rising in zip(spans, sorted_tensors, strict=True):
            if (dropped := len(rising) - ceil(share * len(rising))) < len(rising):
                least, own = rising[dropped], magnitudes[start:end]
                np.greater_equal(own, least, out=kept[start:end])
                # Ties go by position, so that they never let a client have more than its share.
                if least and (surplus := dropped - rising.searchsorted(least)):
                    kept[start + np.flatnonzero(own == least)[-surplus:]] = False
        return update * kept

    rewards = {share: Deferred(partial(keeping, share)) for share in shares.tolist()}
    return [rewards[share] for share in shares.tolist()]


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
