"""What each column means to a model: a number, a date, a category, or nothing."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.tables.dates import read_dates
from fedfair.data.tables.numbers import Numbers, read_numbers
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import MISSING, counted, listing, name_key, value_key
from fedfair.data.tables.values import Values, read_values
from fedfair.errors import InputError

Kind = Literal["number", "date", "category"]

_MOST_UNREADABLE = 0.1
"""The share of cells that may be words in a column that still counts as numbers or dates."""
_FEW = 20
_CODE_NAME = re.compile(r"(?:^|\W)(?:id|uuid|guid|zip|zipcode|postcode|code|mrn|ssn|phone)$|^id\W")
_SERIAL_NAME = re.compile(r"(?:^|\W)(?:no|nr|number|ref|key|row|#)\.?$|^(?:index|unnamed: 0)$|[a-z]{4}id$")


@dataclass(frozen=True)
class Column:
    """A column's kind and cleaned cells, or neither if it is left out; and the sentence that says so."""

    note: str
    kind: Kind | None = None
    cells: pd.Series | None = None


def missing_markers(settings: TableSettings) -> frozenset[str]:
    return MISSING | {value_key(marker) for marker in settings.missing}


def read_column(source: Source, name: str, settings: TableSettings, forced: Kind | None = None) -> Column:
    """Decide what `name` holds, unless its kind is `forced`, and read it."""
    missing = missing_markers(settings)
    kind = forced or _apparent_kind(source.sample(name), name, missing)
    if kind is None:
        return _left_out(name, f"it looks like an id or free text ({_overrule(name)})")
    if kind == "category":
        return _as_category(name, read_values(source.frame[name], missing))
    numbers = read_measures(source, name, kind, settings)
    present = numbers.values[~np.isnan(numbers.values)]
    if forced and not len(present) and numbers.unreadable.any():
        raise InputError(
            f"The column {name} holds no numbers: {describe_unreadable(source, name, numbers)}. "
            "Take it out of the numbers setting."
        )
    if not len(present):
        return _left_out(name, "it is empty")
    if len(present) == len(numbers.values) and present.min() == present.max():
        return _left_out(name, "it is the same in every row")
    if not forced and kind == "number" and _is_serial(name, present):
        return _left_out(name, f"it looks like an id (--set numbers={name!r} keeps it)")
    remarks = ["a number" if kind == "number" else "a date, counted in days"]
    remarks += [f"in {unit}" for unit in numbers.units] + numbers.remarks
    if absent := len(numbers.values) - len(present):
        remarks.append(f"{absent:,} missing")
    if numbers.unreadable.any():
        remarks.append(f"among them {describe_unreadable(source, name, numbers)}")
    return Column(f"{name}: {'; '.join(remarks)}.", kind, pd.Series(numbers.values, copy=False))


def read_measures(source: Source, name: str, kind: Kind, settings: TableSettings) -> Numbers:
    if kind == "date":
        return read_dates(source, name, missing_markers(settings), settings.day_first)
    return read_numbers(source, name, missing_markers(settings))


def describe_unreadable(source: Source, name: str, numbers: Numbers) -> str:
    at = int(numbers.unreadable.argmax())
    cell = str(source.frame[name].iloc[at])[:40]
    return f"{counted(numbers.unreadable.sum(), 'unreadable cell')}, such as {cell!r} in {source.where(at)}"


def describe_respelled(values: Values) -> list[str]:
    pairs = [f"{rare!r} as {usual!r}" for rare, usual in values.respelled]
    return [f"reads {listing(pairs, 3)}"] if pairs else []


def _apparent_kind(sample: Source, name: str, missing: Collection[str]) -> Kind | None:
    """The kind that a sample of filled cells suggests, or None for ids and free text."""
    cells = sample.frame[name]
    if cells.empty or isinstance(cells.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(cells):
        return "category"
    if pd.api.types.is_datetime64_any_dtype(cells):
        return "date"
    if not _CODE_NAME.search(_words(name)) and not _is_zero_padded(cells):
        if _mostly_read(read_numbers(sample, name, missing, strict=False)):
            return "number"
        if _mostly_read(read_dates(sample, name, missing, None, strict=False)):
            return "date"
    values = read_values(cells, missing)
    present, distinct = int(values.counts.sum()), len(values.names)
    hardly_repeats = distinct * 2 > present if distinct > _FEW else distinct == present >= 8
    return None if hardly_repeats else "category"


def _mostly_read(numbers: Numbers) -> bool:
    read, unreadable = (~np.isnan(numbers.values)).sum(), numbers.unreadable.sum()
    allowed = max(_MOST_UNREADABLE * (read + unreadable), 1 if read >= 4 else 0)
    return bool(read and unreadable <= allowed)


def _is_zero_padded(cells: pd.Series) -> bool:
    """Postcodes and account numbers keep their leading zeros. Hours and ages of two digits may too."""
    if pd.api.types.is_numeric_dtype(cells):
        return False
    texts = cells.astype("str")
    return bool(texts.str.fullmatch(r"0\d{3,}").any() and texts.str.fullmatch(r"\d{4,}").mean() > 0.9)


def _is_serial(name: str, values: np.ndarray) -> bool:
    """Whole numbers that never repeat, and either count the rows or are named like a serial number."""
    if len(values) < 8 or (values[:100] % 1).any() or len(np.unique(values[:100])) < len(values[:100]) * 0.3:
        return False
    steps = np.diff(values)
    # Each site's file may start counting again, and rows may have been taken out.
    if (steps == 1).mean() > 0.8 and values.max() - values.min() >= 7:
        return True
    dense = len(values) >= 50 and values.max() - values.min() < 1.1 * len(values)
    named = _SERIAL_NAME.search(_words(name))
    return bool(dense or named) and not (values % 1).any() and len(np.unique(values)) == len(values)


def _as_category(name: str, values: Values) -> Column:
    absent = int((values.codes < 0).sum())
    if not values.names:
        return _left_out(name, "it is empty")
    if len(values.names) == 1 and not absent:
        return _left_out(name, "it is the same in every row")
    remarks = [f"a category with {counted(len(values.names), 'value')} ({listing(values.names, 5)})"]
    remarks += describe_respelled(values) + ([f"{absent:,} missing"] if absent else [])
    if sum(bool(re.fullmatch(r"-?[\d.,]+", each)) for each in values.names) > _FEW:
        remarks.append(f"--set numbers={name!r} reads it as numbers")
    cells = pd.Categorical.from_codes(values.codes, pd.Index(values.names, dtype="str"))
    return Column(f"{name}: {'; '.join(remarks)}.", "category", pd.Series(cells))


def _words(name: str) -> str:
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _overrule(name: str) -> str:
    return f"--set categories={name!r} or --set numbers={name!r} keeps it"


def _left_out(name: str, why: str) -> Column:
    return Column(f"{name}: left out, as {why}.")
