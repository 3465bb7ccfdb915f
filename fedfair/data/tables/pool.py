"""New rows, read as a table's own were: a pool to acquire from, a node's file, or rows to predict for."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from fedfair.config.table import TableSettings
from fedfair.data.dataset import has_label
from fedfair.data.datasets.tables import SETS
from fedfair.data.tables.columns import describe_unreadable, missing_markers, read_measures
from fedfair.data.tables.folder import site_name
from fedfair.data.tables.loading import TableSource, read_source
from fedfair.data.tables.numbers import check_units
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import counted, listing, match_column
from fedfair.data.tables.table import Table
from fedfair.data.tables.values import Finder, read_values, recode
from fedfair.errors import InputError


def load_pool(source: TableSource, like: Table, settings: TableSettings) -> Table:
    """Read new rows with the columns, classes and groups of `like`. What a model does not see may be absent."""
    notes: list[str] = []
    layout = like.layout
    named = SETS.get(layout.named or "")
    known = list(dict.fromkeys([like.label, *layout.kinds, *like.sensitive]))
    if named and isinstance(source, str | Path) and named.is_raw(Path(source)):
        original = named.read_raw([Path(source).expanduser()])
    else:
        original = read_source(source, settings, known, notes)
    found = {name: match_column(name, original.frame.columns) for name in known}
    unread = [name for name in original.frame.columns if name not in found.values()]
    if lacking := [name for name in layout.kinds if found[name] is None]:
        others = f" Its other columns are {listing(unread, 40)}: if one is the same, use --rename" if unread else ""
        raise InputError(
            f"The model needs {listing(lacking)}, which {original.name} lacks. Add that, empty where it is unknown."
            + (others and f"{others} OTHER={lacking[0]}.")
        )
    cells = {name: original.frame[column] for name, column in found.items() if column is not None}
    rows = replace(original, frame=pd.DataFrame(cells, copy=False))
    rows = named.decoded(rows) if named else rows
    labels = np.full(len(rows.frame), -1 if layout.label.classes else np.nan)
    if like.label in cells:
        labels[:] = layout.label.codes(rows, settings, notes)
    notes.append(f"The pool has {counted(len(labels), 'row')}, {has_label(labels).sum():,} with a label.")
    if unread:
        notes.append(f"Of the pool, the model does not see {listing(unread)}.")
    features = {name: _read_like(rows, name, like, settings, notes) for name in layout.kinds}
    groups = None
    if layout.grouping:
        told = all(name in cells for name in like.sensitive)
        groups = layout.grouping.codes(rows, settings, notes) if told else np.full(len(labels), -1)
    return replace(
        like,
        frame=original.frame,
        features=pd.DataFrame(features, copy=False),
        labels=labels,
        groups=groups,
        sites=None,
        site_names=(),
        notes=tuple(notes),
        cautions=(),
        files=tuple((origin.name, own) for origin, own in rows.files()),
    )


def with_test(table: Table, settings: TableSettings, site_column: str | None = None) -> Table:
    """`table`, and after its rows the labelled ones of the setting `test`, if that is given."""
    if settings.test is None:
        return table
    test, sites = load_pool(settings.test, table, settings), None
    if not (known := has_label(test.labels)).any():
        raise InputError(f"No row of {settings.test.name} has a label, so nothing can be tested on it.")
    if table.sites is not None:
        column, owners = match_column(site_column or "", test.frame.columns), np.empty(len(known), object)
        for name, own in test.files:
            owners[own] = site_name(name)
        named = read_values(pd.Series(owners) if column is None else test.frame[column], {""})
        sites = np.append(table.sites, named.codes_among(table.site_names)[known])
    features = table.features.astype(test.features.dtypes)
    again = hash_pandas_object(test.features, index=False).isin(hash_pandas_object(features, index=False)).mean()
    caution = f"{again:.0%} of the rows of {settings.test.name} are in the table too, so the scores may flatter."
    return replace(
        table,
        features=pd.concat([features, test.features[known]], ignore_index=True),
        labels=np.append(table.labels, test.labels[known]),
        groups=None if table.groups is None else np.append(table.groups, np.asarray(test.groups)[known]),
        sites=sites,
        cautions=(*table.cautions, *([caution] if again > 0.1 + features.duplicated().mean() else [])),
        dependence=table.dependence._replace(words=f"those of {settings.test.name}"),
        test_rows=int(known.sum()),
    )


def _read_like(rows: Source, name: str, like: Table, settings: TableSettings, notes: list[str]) -> pd.Series:
    """A column with the kind, unit and category codes that it has in `like`."""
    if (kind := like.layout.kinds[name]) != "category":
        numbers = read_measures(rows, name, kind, settings)
        units = like.layout.units[name]
        above_one = numbers.above_one or ("%" not in units and bool((like.features[name].abs() > 1).any()))
        both = replace(numbers, units={*numbers.units, *units}, above_one=above_one)
        check_units(both, f"Between the table and {rows.name}, {name}")
        if numbers.unreadable.any():
            fault = describe_unreadable(rows, name, numbers)
            if numbers.unreadable.mean() > 0.5:
                raise InputError(f"{name} is a {kind} in the table, but the pool has {fault}. Correct them.")
            notes.append(f"{name}: {fault}, counted as missing.")
        return pd.Series(np.where(np.isin(numbers.values, like.layout.marks.get(name, ())), np.nan, numbers.values))
    known = tuple(like.features[name].cat.categories)
    values = read_values(rows.frame[name], missing_markers(settings), are_codes=True)
    finder = Finder(known)
    if new := tuple(value for value in values.names if finder.get(value) < 0):
        notes.append(f"{name}: the pool has values that the table lacks ({listing(new)}).")
    places = {value: len(known) + index for index, value in enumerate(new)}
    codes = recode(values.codes, [places.get(value, finder.get(value)) for value in values.names])
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(known + new, dtype="str")))
