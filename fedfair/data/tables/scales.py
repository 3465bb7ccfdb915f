"""Numbers that stand apart from the rest of their column: marks such as -999, and a source with another unit."""

import numpy as np

from fedfair.data.tables.source import Source
from fedfair.vectors import Floats

_MARKS = (-99.0, -999.0, -9_999.0, -99_999.0, 999.0, 9_999.0, 99_999.0)
_FEWEST = 20
_FAR = 5
OTHER_UNIT = 1.6
"""The least ratio between two common units of one measure: miles and kilometres."""
SURELY_ANOTHER_UNIT = 10


def marks_of_missing(values: Floats) -> list[float]:
    """The rows of nines that lie where no other number of the column does: below 0, or far above."""
    if not (marked := np.isin(values, _MARKS)).any():
        return []
    others = values[~marked & ~np.isnan(values)]
    if len(others) < _FEWEST:
        return []
    low, reach = others.min(), _FAR * np.abs(others).max()
    return [mark for mark in np.unique(values[marked]).tolist() if mark < 0 <= low or abs(mark) > reach]


def ratio_if_apart(own: Floats, others: Floats) -> float | None:
    """The ratio of the medians, if `own` looks like the same measure as `others` in another unit."""
    sides = [side[~np.isnan(side)] for side in (own, others)]
    if min(map(len, sides)) < _FEWEST:
        return None
    (low, middle, high), (their_low, theirs, their_high) = (np.quantile(side, [0.25, 0.5, 0.75]) for side in sides)
    overlap = low <= their_high and their_low <= high
    if overlap or min(low, their_low) <= 0 or low == high or 1 / OTHER_UNIT < middle / theirs < OTHER_UNIT:
        return None
    return float(middle / theirs)


def describe_sites_apart(name: str, values: Floats, rows: Source) -> list[str]:
    """A caution on the file whose numbers are furthest from the usual file's, if they may have another unit."""
    files = [(origin.name, values[own][~np.isnan(values[own])]) for origin, own in rows.files()]
    files = sorted((file for file in files if len(file[1]) >= _FEWEST), key=lambda file: np.median(file[1]))
    for file, own in files[-1:] + files[:1]:
        usual, theirs = files[(len(files) - 1) // 2]
        if ratio := ratio_if_apart(own, theirs):
            return [
                f"{name} is about {ratio:.3g} times as large in {file} as in {usual}. If their units differ, "
                "convert one or --drop it, as such a difference distorts every gain and value."
            ]
    return []
