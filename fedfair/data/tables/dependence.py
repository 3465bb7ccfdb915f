"""Finding the column of people and the column of dates that held-out rows must respect."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.dataset import Dependence, Labels
from fedfair.data.tables.columns import Column, apparent_kind, missing_markers, read_measures
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import find_column, value_key, words_of
from fedfair.data.tables.values import recode
from fedfair.errors import InputError
from fedfair.vectors import Floats, Ints

_FEWEST_PEOPLE, _FEWEST_DAYS, _LOOKED_AT = 20, 5, 5_000
_BIRTH = re.compile(r"birth|\bborn\b|\bdob\b")


def read_dependence(
    rows: Source, names: Sequence[str], kept: Mapping[str, Column], labels: Labels, settings: TableSettings
) -> Dependence:
    """What the setting `split` names or, among the columns `names`, finds. Those that a model sees are `kept`."""
    way, _, named = settings.split.partition(":")
    people, times = {}, {}
    for name in [find_column(named, rows.frame.columns, "split")] if named else names if way == "auto" else ():
        kind = kept[name].kind if name in kept else apparent_kind(rows.sample(name), name, missing_markers(settings))
        if way == "time":
            times[name] = read_measures(rows, name, "date" if kind == "date" else "number", settings).values
            if not _orders(times[name]):
                raise InputError(f"{name} cannot order the rows: it needs {_FEWEST_DAYS} or more dates or numbers.")
        elif way == "group":
            people[name] = _ids(rows.frame[name], settings)
        elif kind == "date" and not _BIRTH.search(words_of(name)):
            with suppress(InputError):  # dates that were dropped may be unreadable
                days = kept[name].cells.to_numpy() if name in kept else read_measures(rows, name, kind, settings).values
                times |= {name: days} if _orders(days) else {}
        elif kind is None or (name in kept and _sets_rows_alike(name, kept, labels)):
            cells = rows.frame[name]
            # Each file may number its rows from 1, so a number must repeat within one.
            within = [cells] if kind or not str(cells.iloc[0]).isdigit() else [c for _, c in rows.by_origin(name)]
            if not all(each.is_unique for each in within):
                codes = _ids(cells, settings)
                most = np.bincount(codes[codes >= 0], minlength=1).max()
                people |= {name: codes} if 1 < most <= len(codes) * 2 / _FEWEST_PEOPLE else {}
    person, time = min(people, key=lambda name: people[name].max(), default=None), next(iter(times), None)
    words = f"the latest by {time}" if time else "drawn at random"
    if person is None:
        return Dependence(None, times.get(time or ""), words)
    apart: Ints = np.where(people[person] < 0, -1 - np.arange(len(labels)), people[person])
    return Dependence(pd.factorize(apart)[0], times.get(time or ""), f"{words}, with all rows of a {person} together")


def _ids(cells: pd.Series, settings: TableSettings) -> Ints:
    """Each row's code, or -1. Unlike categories, ids need no names or order, which for so many take long."""
    codes, distinct = pd.factorize(cells)
    keys = pd.Series(map(value_key, distinct.tolist()), dtype=object)
    return recode(codes, pd.factorize(keys.mask(keys.isin(missing_markers(settings))))[0].tolist())


def _orders(times: Floats) -> bool:
    return bool(np.isnan(times).mean() < 0.2 and len(pd.unique(times)) >= _FEWEST_DAYS)


def _sets_rows_alike(name: str, kept: Mapping[str, Column], labels: Labels) -> bool:
    """Whether rows that share its value are much alike in the label, and in most other numbers, as a person's are."""
    codes, distinct = pd.factorize(kept[name].cells[:_LOOKED_AT], use_na_sentinel=False)
    if not _FEWEST_PEOPLE <= len(distinct) <= len(codes) * 0.8:
        return False

    def likeness(values: Labels) -> float:
        values = np.nan_to_num(values[:_LOOKED_AT].astype(float))
        within = np.square(values - (np.bincount(codes, values) / np.bincount(codes))[codes]).sum()
        return float(1 - within / (len(codes) - len(distinct)) / (values.var() or np.inf))

    others = (each.cells.to_numpy() for other, each in kept.items() if other != name and each.kind == "number")
    return likeness(labels) > 0.5 and bool(np.median([*map(likeness, others)] or [0]) > 0.5)
