"""Columns that settle the label by themselves, and so were likely recorded after it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fedfair.data.tables.spelling import listing
from fedfair.data.tables.table import Table
from fedfair.vectors import Ints

_FEWEST_OF_A_CLASS = 10  # fewer rows may line up by chance
_FIRST_LOOK = 200


def without_leaks(table: Table, rows: Ints) -> Table:
    """`table` without the features that give the label away in `rows`, which must hold no test row.

    If that would leave no feature, all stay.
    """
    places = {"": rows}
    if len(table.files) > 1:
        places |= {f" in {name}": rows[(own.start <= rows) & (rows < own.stop)] for name, own in table.files}
    ways = {name: _how_it_leaks(table.features[name], table.labels, places) for name in table.unscreened}
    leaks = {name: way for name, way in ways.items() if way}
    if len(leaks) == table.features.shape[1]:
        caution = f"{listing(leaks)} may have been recorded after the outcome, as it gives the label away."
        return replace(table, cautions=(*table.cautions, caution), unscreened={})
    cautions = [
        f"{name} was left out, as {way}. If it is known before the outcome, add --keep {name!r}."
        for name, way in leaks.items()
    ]
    return replace(
        table,
        features=table.features.drop(columns=list(leaks)),
        notes=tuple(note for note in table.notes if note not in [table.unscreened[name] for name in leaks]),
        cautions=(*table.cautions, *cautions),
        layout=replace(table.layout, kinds={k: kind for k, kind in table.layout.kinds.items() if k not in leaks}),
        unscreened={},
    )


def _how_it_leaks(cells: pd.Series, labels: Ints, places: Mapping[str, Ints]) -> str | None:
    """Words for how a column gives the label away in one of `places`; `None` if it does not."""
    for where, own in places.items():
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
