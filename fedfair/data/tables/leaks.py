"""Columns that settle the label by themselves, and so were likely recorded after it."""

import numpy as np
import pandas as pd

from fedfair.data.tables.source import Source
from fedfair.vectors import Ints

_FEWEST_OF_A_CLASS = 10  # fewer rows may line up by chance
_FIRST_LOOK = 200


def how_it_leaks(cells: pd.Series, labels: Ints, rows: Source) -> str | None:
    """Words for how a column gives the label away, in all rows or in one file's; `None` if it does not."""
    places = [("", slice(None))]
    places += [(f" in {origin.name}", own) for origin, own in rows.files() if len(rows.origins) > 1]
    for where, own in places:
        part, theirs = cells.iloc[own], labels[own]
        if np.count_nonzero(np.bincount(theirs) >= _FEWEST_OF_A_CLASS) < 2:
            continue
        if _filled_for_one_class(part, theirs):
            return f"it is filled for one outcome only{where}"
        if _settles(part[:_FIRST_LOOK], theirs[:_FIRST_LOOK]) and _settles(part, theirs):
            return f"it gives the label away in every row{where}"
    return None


def _filled_for_one_class(cells: pd.Series, labels: Ints) -> bool:
    """As a date of readmission is: never for the others, and for most of a class."""
    sizes = np.bincount(labels)
    filled = np.bincount(labels[cells.notna().to_numpy()], minlength=len(sizes))
    if np.count_nonzero(filled) != 1:
        return False
    share = filled.sum() / sizes[filled.argmax()]
    return bool(share >= 0.5 and share * min(filled.sum(), len(labels) - sizes[filled.argmax()]) >= _FEWEST_OF_A_CLASS)


def _settles(cells: pd.Series, labels: Ints) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = cells.cat.codes.to_numpy().astype(np.int64)
        values = len(pd.unique(codes))
        return len(pd.unique(codes * (labels.max() + 1) + labels)) == values <= len(labels) / 5
    ranges = cells.groupby(labels).agg(["min", "max"]).sort_values("min").to_numpy()
    return bool(cells.notna().all() and (ranges[1:, 0] > ranges[:-1, 1]).all())
