"""Models between two others, which show only part of the better one."""

from collections.abc import Callable, Sequence

import numpy as np

from fedfair.vectors import Floats, Ints, Vector

_HALVINGS = 5
_SMALL_MODEL, _SMALL_HALVINGS = 5_000, 12
"""In a small model one parameter can move the score by points, so a fine blend may give just a part of the last."""


class Blender:
    """Each parameter has a fixed key in (0, 1]. A share f takes the top model where key ≤ f, and a base elsewhere."""

    def __init__(self, order: Ints) -> None:
        self.keys = (1 + order) / len(order)
        self.is_small = len(order) <= _SMALL_MODEL

    def blends(self, top: Vector, bases: Sequence[Vector], shares: Floats, *, finely: bool = False) -> list[Vector]:
        """One for each base and share."""
        if not (finely and self.is_small):
            return [np.where(self.keys <= share, top, base) for share, base in zip(shares, bases, strict=True)]
        parts = np.clip((shares[:, None] - self.keys) * len(self.keys) + 1, 0, 1).round(9).astype(np.float32)
        return [(1 - part) * base + part * top for part, base in zip(parts, bases, strict=True)]

    def revealed(self, shares: Floats) -> Floats:
        """How much of the top model fine blends show: a parameter that was given in part counts as seen."""
        return np.maximum(shares, np.ceil(shares * len(self.keys) - 1e-9) / len(self.keys)) if self.is_small else shares

    def shares_reaching(
        self,
        top: Vector,
        bases: Sequence[Vector],
        least: Floats,
        targets: Floats,
        score: Callable[[Sequence[Vector]], Floats],
    ) -> Floats:
        """Bisect between each `least` share and 1, then interpolate within the last bracket."""
        low, high = least, np.ones(len(bases))
        scores = score([top, *self.blends(top, bases, low, finely=True)])
        below, above = scores[1:], np.full(len(bases), scores[0])
        searching = (below < targets) & (targets < above)
        for _ in range(_SMALL_HALVINGS if self.is_small else _HALVINGS):
            middle = (low + high) / 2
            scores = score(self.blends(top, bases, np.where(searching, middle, low), finely=True))  # a repeat is free
            rises, falls = searching & (scores < targets), searching & (scores >= targets)
            low, below = np.where(rises, middle, low), np.where(rises, scores, below)
            high, above = np.where(falls, middle, high), np.where(falls, scores, above)
        lacking, span, zeros = targets - below, above - below, np.zeros(len(bases))
        part = np.divide(lacking, span, out=zeros, where=searching)
        shares: Floats = low + part * (high - low)
        return shares
