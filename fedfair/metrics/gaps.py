"""Group-fairness gaps: the difference in one rate between two sets of groups.

Every rate is a ratio of cells in a tally by (group, label, decision). Probabilities are tallied as
fractions of a decision, so the same code gives the gap in decisions and its smooth counterpart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np

from fedfair.data.dataset import FEWEST_PEOPLE
from fedfair.data.tables.spelling import listing
from fedfair.errors import unknown
from fedfair.vectors import Bools, Floats, Ints

SMALLEST_GROUP = 30
"""A rate over fewer rows is mostly noise, and would win any search for the widest gap."""

# The (label, decision) cells that a rate counts, and those that it counts them among. 1 is favourable.
_RATES = {
    "selection rate": np.array([[[0, 1], [0, 1]], [[1, 1], [1, 1]]]),
    "true-positive rate": np.array([[[0, 0], [0, 1]], [[0, 0], [1, 1]]]),
    "false-positive rate": np.array([[[0, 1], [0, 0]], [[1, 1], [0, 0]]]),
    "precision": np.array([[[0, 0], [0, 1]], [[0, 1], [0, 1]]]),
}
METRIC_RATES = {
    "demographic-parity": ("selection rate",),
    "equal-opportunity": ("true-positive rate",),
    "equalised-odds": ("true-positive rate", "false-positive rate"),
    "predictive-parity": ("precision",),
}


def tally(favoured: Floats, favourable_label: Bools, groups: Ints) -> Floats:
    """Rows counted by (group, label, decision). Rows of no known group, coded -1, are left out."""
    known = groups >= 0
    cell = 2 * groups[known].astype(np.intp) + favourable_label[known]
    size = 2 * (int(groups.max(initial=0)) + 1)
    yes = np.bincount(cell, weights=favoured[known], minlength=size)
    return np.stack([np.bincount(cell, minlength=size) - yes, yes], axis=-1).reshape(-1, 2, 2)


def group_rates(cells: Floats, rate: str) -> tuple[Floats, Floats]:
    """The rate in each (label, decision) table of `cells`, NaN if undefined, and the rows behind it."""
    hits, among = ((cells * counted).sum(axis=(-2, -1)) for counted in _RATES[rate])
    return np.divide(hits, among, out=np.full(np.shape(hits), nan), where=among > 0), among


@dataclass(frozen=True)
class Contrast:
    """One rate among the groups in `first`, minus the same rate among those in `second`."""

    rate: str
    first: tuple[int, ...]
    second: tuple[int, ...]

    def values(self, cells: Floats) -> Floats:
        """The difference in each tally of a stack."""
        (first, _), (second, _) = self._sides(cells)
        return first - second

    def value(self, cells: Floats) -> float:
        """The difference in one tally."""
        return float(self.values(cells))

    def standard_error(self, cells: Floats) -> float:
        """The sampling error of `value`. Two rows are added to a side, so that a tiny one is not certain."""
        smoothed = [((rate * rows + 1) / (rows + 2), rows + 2) for rate, rows in self._sides(cells)]
        return sqrt(sum(float(rate * (1 - rate) / rows) for rate, rows in smoothed))

    def fewest_rows(self, cells: Floats) -> float:
        """The rows behind the rate of the smaller side."""
        return min(float(rows) for _, rows in self._sides(cells))

    def slopes(self, favoured: Floats, favourable_label: Bools, groups: Ints) -> Floats:
        """The derivative of the difference by each row's entry of `favoured`."""
        cells = tally(favoured, favourable_label, groups)
        hit, counted = np.diff(_RATES[self.rate])[..., 0]
        by_cell = np.zeros((len(cells) + 1, 2))  # the spare last row serves group -1
        for sign, side, (rate, rows) in zip((1, -1), (self.first, self.second), self._sides(cells), strict=True):
            by_cell[list(side)] = sign * (hit - rate * counted) / rows
        return by_cell[groups, favourable_label.astype(np.intp)]

    def reversed(self) -> Contrast:
        """The same comparison with the opposite sign."""
        return Contrast(self.rate, self.second, self.first)

    def _sides(self, cells: Floats) -> list[tuple[Floats, Floats]]:
        pooled = (cells[..., side, :, :].sum(axis=-3) for side in (self.first, self.second))
        return [group_rates(each, self.rate) for each in pooled]


def widest(cells: Floats, privileged: int | None, metric: str) -> Contrast | None:
    """The comparison that sets the gap in a tally, or `None` where the gap is undefined."""
    if metric not in METRIC_RATES:
        raise unknown("metric", metric, METRIC_RATES)
    found = []
    for rate in METRIC_RATES[metric]:
        contrast = _extremes(cells, rate) if privileged is None else _against(cells, rate, privileged)
        if contrast is None:
            return None
        found.append(contrast)
    return max(found, key=lambda each: abs(each.value(cells)))


def reportable(cells: Floats, privileged: int | None, metric: str) -> Contrast | None:
    """`widest`, unless a side has so few rows that the gap could give one away."""
    contrast = widest(cells, privileged, metric)
    return contrast if contrast is not None and contrast.fewest_rows(cells) >= FEWEST_PEOPLE else None


def _against(cells: Floats, rate: str, privileged: int) -> Contrast | None:
    measured = np.flatnonzero(group_rates(cells, rate)[1]).tolist()
    if privileged not in measured or len(measured) < 2:
        return None
    return Contrast(rate, tuple(group for group in range(len(cells)) if group != privileged), (privileged,))


def _extremes(cells: Floats, rate: str) -> Contrast | None:
    rates, rows = group_rates(cells, rate)
    if np.count_nonzero(rows) < 2:
        return None
    large = np.flatnonzero(rows >= min(SMALLEST_GROUP, np.sort(rows)[-2]))  # the two largest always count
    by_rate = large[np.argsort(rates[large], kind="stable")]
    return Contrast(rate, (int(by_rate[-1]),), (int(by_rate[0]),))


def gap(
    favoured: Floats,
    favourable_label: Bools,
    groups: Ints,
    privileged: int | None,
    metric: str = "demographic-parity",
) -> float:
    """The gap in `favoured`, which holds 0/1 decisions or probabilities; NaN where it is undefined.

    With a privileged group it is everyone else's rate minus that group's. Without one it is the widest
    difference between groups large enough to measure. Equalised odds takes the wider of its two rates.
    """
    cells = tally(favoured, favourable_label, groups)
    contrast = widest(cells, privileged, metric)
    return nan if contrast is None else contrast.value(cells)


def groups_left_out(cells: Floats, names: Sequence[str], privileged: int | None, metric: str) -> list[str]:
    """A caution that names the groups which have no say in the gap, if there are any."""
    behind = np.min([group_rates(cells, rate)[1] for rate in METRIC_RATES[metric]], axis=0)
    behind = np.append(behind, np.zeros(len(names) - len(behind)))
    least = 1 if privileged is not None else max(1, min(SMALLEST_GROUP, np.sort(behind)[-2]))
    left = [name for name, rows in zip(names, behind, strict=True) if rows < least]
    rates = " or ".join(METRIC_RATES[metric])
    return [f"The gap leaves out {listing(left)}: too few held-out rows give a {rates} there."] if left else []
