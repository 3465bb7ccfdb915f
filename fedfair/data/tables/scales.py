"""Numbers that stand apart from the rest of their column: marks such as -999, and a source with another unit."""

from itertools import product

import numpy as np

from fedfair.vectors import Floats

_NINES = (-99.0, -999.0, -9_999.0, -99_999.0, 999.0, 9_999.0, 99_999.0)
_FEWEST, _REPEATS, _MOST_MARKS = 20, 3, 3
OTHER_UNIT = 1.6
"""The least ratio between two common units of one measure: miles and kilometres."""
SURELY_ANOTHER_UNIT = 10
_PLAINLY_APART = 5


def marks_of_missing(values: Floats, zero_may_mark: bool) -> list[float]:
    """The values at a column's ends that repeat or are all nines, and lie where no other number is near."""
    distinct, counts = np.unique_counts(values[~np.isnan(values)][:: 1 + len(values) // 100_000])
    distinct, counts = np.sort(distinct), counts[distinct.argsort()]
    is_suspect, ends = (counts >= _REPEATS) | np.isin(distinct, _NINES), range(_MOST_MARKS + 1)
    for low, high in sorted(product(ends, ends), key=sum, reverse=True)[:-1]:
        inner = slice(low, max(low, len(distinct) - high))
        others, marks = distinct[inner], np.delete(distinct, inner)
        if len(others) < 3 or counts[inner].sum() < _FEWEST or not np.delete(is_suspect, inner).all():
            continue
        # Among few values, such as doses of 1, 2, 5 and 50, only a sign or nines can show a mark.
        is_negative, are_nines = (marks < 0) & (others[0] >= 0), np.isin(marks, _NINES)
        is_far = np.maximum(others[0] - marks, marks - others[-1]) > (2 - is_negative) * np.ptp(others)
        is_mark = is_far & (is_negative | are_nines | (marks != 0) * (len(others) >= 10)) | is_negative & are_nines
        if zero_may_mark and others[0] > 0 and len(others) >= 10 and counts[distinct == 0].sum() < counts.sum() * 2 / 3:
            least, lower, upper = np.quantile(others.repeat(counts[inner]), [0.01, 0.25, 0.75])
            is_mark |= (marks == 0) & (least > upper - lower)
        if is_mark.all():
            return list(marks.tolist())
    return []


def ratio_if_apart(own: Floats, others: Floats) -> float | None:
    """The ratio of the medians, if `own` looks like the same measure as `others` in another unit."""
    sides = [side[~np.isnan(side)] for side in (own, others)]
    if min(map(len, sides)) < _FEWEST:
        return None
    if min(medians := [float(np.median(side)) for side in sides]) <= 0 or not np.ptp(sides[0]):
        return None
    # Honest sites differ too, so the smaller the ratio, the less may they overlap.
    tail = 0.25 if max(medians) > _PLAINLY_APART * min(medians) else 0.05
    lows, highs = np.transpose([np.quantile(side, [tail, 1 - tail]) for side in sides])
    return medians[0] / medians[1] if lows.max() > highs.min() and max(medians) >= OTHER_UNIT * min(medians) else None
