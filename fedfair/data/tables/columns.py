"""What each column means to a model: a number, a date, a category, or nothing."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.tables.dates import read_dates
from fedfair.data.tables.numbers import Numbers, read_numbers
from fedfair.data.tables.scales import marks_of_missing
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import MISSING, counted, find_columns, listing, match_column, value_key, words_of
from fedfair.data.tables.values import Values, read_values
from fedfair.errors import InputError
from fedfair.vectors import Floats

ColumnKind = Literal["number", "date", "category"]

_MOST_UNREADABLE = 0.1
"""The share of cells that may be words in a column that still counts as numbers or dates."""
_FEW = 20
_ID_NAME = re.compile(
    r"(?:^|\W)(?:id|uuid|guid|mrn|ssn|phone|nbr)$|^id\W|"
    r"^(?:patient|subject|person|participant|customer|client|user|member|account) ?(?:id|no\.?|nr|num|number)?$"
)
_CODE_NAME = re.compile(r"(?:^|\W)(?:zip|zipcode|postcode|code|icd\d*|fips)$")
_SERIAL_NAME = re.compile(r"(?:^|\W)(?:no|nr|number|ref|key|row|#)\.?$|^(?:index|unnamed: 0)$|[a-z]{4}id$")


@dataclass(frozen=True)
class Column:
    """A column's kind and cleaned cells, and the sentence that tells the user."""

    note: str
    kind: ColumnKind
    cells: pd.Series
    units: Collection[str] = ()
    marks: tuple[float, ...] = ()


@dataclass(frozen=True)
class LeftOut:
    why: str


def missing_markers(settings: TableSettings) -> frozenset[str]:
    return MISSING | {value_key(marker) for marker in settings.missing}


def read_column(
    source: Source, name: str, settings: TableSettings, forced: ColumnKind | None = None
) -> Column | LeftOut:
    """Decide what `name` holds, unless its kind is `forced`, and read it."""
    missing = missing_markers(settings)
    kind = forced or apparent_kind(source.sample(name), name, missing)
    if kind is None:
        return LeftOut(f"it looks like an id or free text ({_overrule(name)})")
    if kind == "category":
        return _as_category(source, name, read_categories(source, name, settings))
    numbers = read_measures(source, name, kind, settings, zero_may_mark=True)
    present = numbers.values[~np.isnan(numbers.values)]
    if forced and not len(present) and numbers.unreadable.any():
        raise InputError(
            f"The column {name} holds no numbers: {describe_unreadable(source, name, numbers)}. "
            "Take it out of the numbers setting."
        )
    if not len(present):
        return LeftOut("it is empty")
    if len(present) == len(numbers.values) and present.min() == present.max():
        return LeftOut("it is the same in every row")
    if not forced and kind == "number" and _is_serial(source, name, numbers.values):
        return LeftOut(f"it looks like an id (--set numbers={name!r} keeps it)")
    remarks = ["a number" if kind == "number" else "a date, counted in days"]
    remarks += [f"in {unit}" for unit in numbers.units - {"%"}] + numbers.remarks
    if absent := len(numbers.values) - len(present):
        remarks.append(f"{absent:,} missing")
    remarks += [f"{mark:.10g} counts as missing" for mark in numbers.marks]
    if numbers.unreadable.any():
        remarks.append(f"among them {describe_unreadable(source, name, numbers)}")
    cells = pd.Series(numbers.values, copy=False)
    return Column(f"{name}: {'; '.join(remarks)}.", kind, cells, numbers.units, numbers.marks)


def read_categories(source: Source, name: str, settings: TableSettings) -> Values:
    are_codes = match_column(name, settings.categories) is not None
    return read_values(source.frame[name], missing_markers(settings), are_codes=are_codes)


def read_measures(
    source: Source, name: str, kind: ColumnKind, settings: TableSettings, *, zero_may_mark: bool = False
) -> Numbers:
    if kind == "date":
        return read_dates(source, name, missing_markers(settings), settings.day_first)
    numbers = read_numbers(source, name, missing_markers(settings))
    marks = [] if match_column(name, settings.numbers) else marks_of_missing(numbers.values, zero_may_mark)
    numbers.values[np.isin(numbers.values, marks)] = np.nan
    return replace(numbers, marks=tuple(marks))


def read_features(
    rows: Source, candidates: list[str], kinds: dict[str, ColumnKind], settings: TableSettings, notes: list[str]
) -> dict[str, Column]:
    """Those of `candidates` that a model can learn from. The settings overrule their `kinds`."""
    drop, numbers, categories = (
        find_columns(getattr(settings, key), rows.frame.columns, key) for key in ("drop", "numbers", "categories")
    )
    if both := [name for name in numbers if name in categories]:
        raise InputError(f"{both[0]} is in both the numbers and the categories setting. Keep it in one.")
    kinds = {**kinds, **{name: "number" if name in numbers else "category" for name in numbers + categories}}
    read = {n: LeftOut("asked") if n in drop else read_column(rows, n, settings, kinds.get(n)) for n in candidates}
    said = [f"{n}: left out, as {each.why}." if isinstance(each, LeftOut) else each.note for n, each in read.items()]
    notes += said
    if not (kept := {name: column for name, column in read.items() if isinstance(column, Column)}):
        reasons = " ".join(said[:5]) or "The table has no other column."
        raise InputError(f"No column is left to predict the label from; add or keep one. {reasons}")
    return kept


def sampled_numbers(sample: Source, name: str, settings: TableSettings) -> Floats:
    values = read_numbers(sample, name, missing_markers(settings), strict=False).values
    return values[~np.isnan(values)]


def describe_unreadable(source: Source, name: str, numbers: Numbers) -> str:
    at = int(numbers.unreadable.argmax())
    cell = str(source.frame[name].iloc[at])[:40]
    return f"{counted(numbers.unreadable.sum(), 'unreadable cell')}, such as {cell!r} in {source.where(at)}"


def describe_spellings(source: Source, values: Values) -> list[str]:
    """Remarks on spellings that were joined, and on files that seem to have words of their own."""
    pairs = [f"{rare!r} as {usual!r}" for rare, usual in values.respelled]
    remarks = [f"reads {listing(pairs, 3)}"] if pairs else []
    if len(source.origins) > 1 and len(values.names) <= _FEW:
        uses = np.zeros((len(source.origins), len(values.names) + 1), dtype=bool)
        uses[source.origin_of_row, values.codes] = True
        uses = uses[:, :-1]  # the last column took the missing cells
        apart = (uses.sum(axis=1) > 1) & ~uses[:, uses.sum(axis=0) > 1].any(axis=1)
        if apart.any() and uses.any(axis=1).sum() > 1:
            files = listing((source.origins[at].name for at in np.flatnonzero(apart)), 3)
            remarks.append(f"check the wording in {files}, whose values no other file has")
    return remarks


def apparent_kind(sample: Source, name: str, missing: Collection[str]) -> ColumnKind | None:
    """The kind that a sample of filled cells suggests, or None for ids and free text."""
    cells = sample.frame[name]
    if cells.empty or isinstance(cells.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(cells):
        return "category"
    if pd.api.types.is_datetime64_any_dtype(cells):
        return "date"
    named_id = _ID_NAME.search(words_of(name))
    has_figures = any(not isinstance(cell, str) or any(map(str.isnumeric, cell)) for cell in cells.unique())
    if has_figures and not (named_id or _CODE_NAME.search(words_of(name)) or _is_zero_padded(cells)):
        if _mostly_read(read_numbers(sample, name, missing, strict=False)):
            return "number"
        if _mostly_read(read_dates(sample, name, missing, None, strict=False)):
            return "date"
    values = read_values(cells, missing)
    present, distinct = int(values.counts.sum()), len(values.names)
    hardly_repeats = (named_id or distinct * 2 > present) if distinct > _FEW else distinct == present >= 8
    return None if hardly_repeats else "category"


def _mostly_read(numbers: Numbers) -> bool:
    read, unreadable = (~np.isnan(numbers.values)).sum(), numbers.unreadable.sum()
    allowed = max(_MOST_UNREADABLE * (read + unreadable), 1 if read >= 4 else 0)
    return bool(read and unreadable <= allowed)


def _is_zero_padded(cells: pd.Series) -> bool:
    """Postcodes and account numbers keep their leading zeros."""
    if pd.api.types.is_numeric_dtype(cells):
        return False
    texts = cells.astype("str")
    return bool(texts.str.fullmatch(r"0\d{3,}").any() and texts.str.fullmatch(r"\d{4,}").mean() > 0.9)


def _is_serial(source: Source, name: str, values: Floats) -> bool:
    """Whole numbers that never repeat in a file, and count the rows, are all as long, or are named like serials."""
    _, rows = max(source.files(), key=lambda file: np.isfinite(values[file[1]]).sum())
    for part in (values[rows][:10_000], values[rows]):  # the first rows settle it for nearly every column
        in_file = part[~np.isnan(part)]
        if len(in_file) < 8 or (in_file % 1).any() or not pd.Index(in_file).is_unique:
            return False
    # Rows may have been taken out, or shuffled.
    counts_rows = (np.diff(in_file) == 1).mean() > 0.8 or np.ptp(in_file) < 1.1 * len(in_file)
    is_padded = in_file.min() >= 1e6 and np.ptp(np.log10(in_file) // 1) == 0 and (in_file % 10).any()
    return bool(counts_rows or is_padded or _SERIAL_NAME.search(words_of(name)))


def _as_category(source: Source, name: str, values: Values) -> Column | LeftOut:
    absent = int((values.codes < 0).sum())
    if not values.names:
        return LeftOut("it is empty")
    if len(values.names) == 1 and not absent:
        return LeftOut("it is the same in every row")
    remarks = [f"a category with {counted(len(values.names), 'value')} ({listing(values.names, 5)})"]
    remarks += describe_spellings(source, values) + ([f"{absent:,} missing"] if absent else [])
    if sum(bool(re.fullmatch(r"-?[\d.,]+", each)) for each in values.names) > _FEW:
        remarks.append(f"--set numbers={name!r} reads it as numbers")
    cells = pd.Categorical.from_codes(values.codes, pd.Index(values.names, dtype="str"))
    return Column(f"{name}: {'; '.join(remarks)}.", "category", pd.Series(cells))


def _overrule(name: str) -> str:
    return f"--set categories={name!r} or --set numbers={name!r} keeps it"
