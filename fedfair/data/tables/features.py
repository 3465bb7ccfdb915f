"""The columns that a model sees: chosen for a table, and read again for its pool."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.tables.columns import (
    Column,
    Kind,
    LeftOut,
    describe_unreadable,
    missing_markers,
    read_column,
    read_measures,
)
from fedfair.data.tables.groups import Grouping
from fedfair.data.tables.numbers import check_units
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import find_columns, listing
from fedfair.data.tables.table import Table
from fedfair.data.tables.values import Finder, read_values, recode
from fedfair.errors import InputError
from fedfair.vectors import Ints


def read_features(
    rows: Source, candidates: list[str], grouping: Grouping | None, settings: TableSettings, notes: list[str]
) -> dict[str, Column]:
    """Those of `candidates` that a model can learn from."""
    dropped = find_columns(settings.drop, rows.frame.columns, "drop")
    forced = _forced_kinds(list(rows.frame.columns), grouping, settings)
    kept = {}
    start = len(notes)
    for name in candidates:
        column = LeftOut("asked") if name in dropped else read_column(rows, name, settings, forced.get(name))
        if isinstance(column, LeftOut):
            notes.append(f"{name}: left out, as {column.why}.")
        else:
            notes.append(column.note)
            kept[name] = column
    if not kept:
        reasons = " ".join(notes[start:][:5]) or "The table has no other column."
        raise InputError(f"No column is left to predict the label from; add or keep one. {reasons}")
    return kept


def describe_giveaways(features: pd.DataFrame, labels: Ints) -> list[str]:
    """Warnings on columns that settle the label by themselves: they were likely recorded after it."""
    if len(labels) < 30:  # so few rows may line up by chance
        return []
    return [
        f"{name} gives the label away in every row. If it is known only after the outcome, --drop it."
        for name, cells in features.items()
        if _settles(cells[:200], labels[:200]) and _settles(cells, labels)
    ]


def read_like(rows: Source, name: str, like: Table, settings: TableSettings, notes: list[str]) -> pd.Series:
    """A pool's column, with the kind, unit and category codes that it has in `like`."""
    if (kind := like.layout.kinds[name]) != "category":
        numbers = read_measures(rows, name, kind, settings)
        units = like.layout.units[name]
        above_one = numbers.above_one or ("%" not in units and bool((like.features[name].abs() > 1).any()))
        both = replace(numbers, units={*numbers.units, *units}, above_one=above_one)
        check_units(both, f"Between the table and the pool, {name}")
        if numbers.unreadable.any():
            fault = describe_unreadable(rows, name, numbers)
            if numbers.unreadable.mean() > 0.5:
                raise InputError(f"{name} is a {kind} in the table, but the pool has {fault}. Correct them.")
            notes.append(f"{name}: {fault}, counted as missing.")
        return pd.Series(numbers.values)
    values = read_values(rows.frame[name], missing_markers(settings))
    known = tuple(like.features[name].cat.categories)
    finder = Finder(known)
    if new := tuple(value for value in values.names if finder.get(value) < 0):
        notes.append(f"{name}: the pool has values that the table lacks ({listing(new)}).")
    places = {value: len(known) + index for index, value in enumerate(new)}
    codes = recode(values.codes, [places.get(value, finder.get(value)) for value in values.names])
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(known + new, dtype="str")))


def _forced_kinds(columns: list[str], grouping: Grouping | None, settings: TableSettings) -> dict[str, Kind]:
    asked: dict[str, Kind] = dict.fromkeys(find_columns(settings.numbers, columns, "numbers"), "number")
    for name in find_columns(settings.categories, columns, "categories"):
        if asked.setdefault(name, "category") != "category":
            raise InputError(f"{name} is in both the numbers and the categories setting. Keep it in one.")
    # Groups that are coded 1, 2, 3 have no order.
    for attribute in grouping.attributes if grouping else ():
        asked.setdefault(attribute.column, "number" if attribute.threshold else "category")
    return asked


def _settles(cells: pd.Series, labels: Ints) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = cells.cat.codes.to_numpy().astype(np.int64)
        values = len(pd.unique(codes))
        return len(pd.unique(codes * (labels.max() + 1) + labels)) == values <= len(labels) / 5
    ranges = cells.groupby(labels).agg(["min", "max"]).sort_values("min").to_numpy()
    return bool(cells.notna().all() and (ranges[1:, 0] > ranges[:-1, 1]).all())
