"""Plain sentences about the kind of rows that a plan chose, for someone who must go and collect them."""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np
import pandas as pd

from fedfair.data.tables.spelling import counted
from fedfair.vectors import Bools, Ints

_MOST_KINDS = 5
_MOST_TRAITS = 3
_CUTS = [0.1, 0.25, 0.5, 0.75, 0.9]
_SMALLEST_EXCESS = 0.15
_STANDARD_ERRORS = 3  # many traits are tried, so two would often dress up chance


def describe(pool: pd.DataFrame, kinds: Ints, names: Sequence[str], chosen: Ints) -> list[str]:
    """A sentence for each common kind among the `chosen` rows, with what sets them apart within that kind."""
    is_chosen = np.zeros(len(pool), dtype=bool)
    is_chosen[chosen] = True
    counts = np.bincount(kinds[chosen], minlength=len(names))
    commonest = [code for code in np.argsort(-counts, kind="stable")[:_MOST_KINDS].tolist() if counts[code]]
    sentences = []
    for code in commonest:
        alike = kinds == code
        traits = _traits(pool[alike], is_chosen[alike])
        sentences.append(
            f"{counted(counts[code], 'row')} ({counts[code] / len(chosen):.0%}) where {names[code]}."
            + (f" What sets them apart from all such rows: {'; '.join(traits)}." if traits else "")
        )
    if rest := len(chosen) - counts[commonest].sum():
        sentences.append(f"{counted(rest, 'row')} of other kinds.")
    return sentences


def _traits(rows: pd.DataFrame, chosen: Bools) -> list[str]:
    """The conditions, one a column, that chosen rows meet most in excess of `rows` at large."""
    found = []
    for name, column in rows.items():
        shares = [(float(met[chosen].mean()), float(met.mean()), words) for words, met in _conditions(column, chosen)]
        share, usual, words = max(shares, key=lambda each: each[0] - each[1], default=(0, 0, ""))
        if share - usual > max(_SMALLEST_EXCESS, _STANDARD_ERRORS * sqrt(0.25 / chosen.sum())):
            found.append((share - usual, f"{name} is {words} ({share:.0%}, against {usual:.0%})"))
    return [words for _, words in sorted(found, reverse=True)[:_MOST_TRAITS]]


def _conditions(column: pd.Series, chosen: Bools) -> Iterator[tuple[str, Bools]]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        for value in column[chosen].value_counts().index[:5]:
            yield str(value), (column == value).to_numpy()
        return
    lowest, highest = column.min(), column.max()
    for cut in column[chosen].dropna().quantile(_CUTS, interpolation="nearest").dropna().unique():
        is_date = isinstance(cut, pd.Timestamp)
        value = f"{cut:%Y-%m-%d}" if is_date else f"{cut:.10g}"
        above, below = ("later", "earlier") if is_date else ("more", "less")
        yield value if cut == highest else f"{value} or {above}", (column >= cut).to_numpy()
        yield value if cut == lowest else f"{value} or {below}", (column <= cut).to_numpy()


def stated(column: str, value: str) -> str:
    """ "sex is female"; but "grade >= 10", as the name of a cut holds its column."""
    return value if value.startswith(f"{column} ") else f"{column} is {value}"
