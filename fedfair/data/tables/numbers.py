"""A column as numbers, however they were written: 1,234.5, 1.234,5, $12, (40), 7 %, 70 kg."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.data.tables.source import Decimal, Origin, Source
from fedfair.data.tables.spelling import NO_NUMBER, listing, value_key
from fedfair.errors import InputError
from fedfair.vectors import Bools, Floats

_LARGEST = 1e100  # beyond this, a variance overflows
_CURRENCY_CODES = {"EUR": "€", "USD": "$", "US$": "$", "GBP": "£", "JPY": "¥", "INR": "₹"}
_CURRENCY = r"(?:US|R)\$|[$€£¥₹₩₽₺]|EUR|USD|GBP|JPY|INR|CHF"
_WORD_UNIT = re.compile(r"[\d.,]*\d ?([^\W\d_][^\s\d]{0,11})")
_GAPS = pa.array(["", "?", "NA", "N/A", "NULL", "null"], type=pa.large_string())
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_THOUSANDS = r"[1-9][0-9]{0,2}(?:[, '’][0-9]{3})+"
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_SHAPES: dict[Decimal, str] = {
    "point": rf"[+-]?(?:(?:[0-9]+|{_THOUSANDS}|{_LAKHS})(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}",
    "comma": r"[+-]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[. '’][0-9]{3})+)(?:,[0-9]+)?|,[0-9]+)" + _EXPONENT,
}


@dataclass(frozen=True)
class Numbers:
    """A column's numbers, NaN where a cell is missing or unreadable."""

    values: Floats
    unreadable: Bools
    units: set[str] = field(default_factory=set)
    remarks: list[str] = field(default_factory=list)
    above_one: bool = False
    """Whether a number without a % sign is too large to be a fraction."""
    marks: tuple[float, ...] = ()
    """The numbers, such as -999, that were taken for a missing cell."""


def read_numbers(source: Source, column: str, missing: Collection[str], *, strict: bool = True) -> Numbers:
    """The numbers in `column`. With `strict`, cells that could be read in two ways are refused."""
    parts = [_read_part(cells, origin, missing, strict) for origin, cells in source.by_origin(column)]
    values = np.concatenate([np.empty(0), *(part.values for part in parts)])
    unreadable = np.concatenate([np.empty(0, dtype=bool), *(part.unreadable for part in parts)])
    values[(np.abs(values) > _LARGEST) | _is_marker(values, missing)] = np.nan
    units = set[str]().union(*(part.units for part in parts))
    remarks = list(dict.fromkeys(remark for part in parts for remark in part.remarks))[:3]
    numbers = Numbers(values, unreadable, units, remarks, any(part.above_one for part in parts))
    if strict:
        check_units(numbers, f"The column {column}")
    return numbers


def check_units(numbers: Numbers, subject: str) -> None:
    """Refuse numbers in several units. 12% may be 0.12, but never 12."""
    units = sorted(numbers.units)
    if units == ["%"] and numbers.above_one:
        units.append("numbers above 1 without a % sign")
    if len(units) > 1:
        raise InputError(f"{subject} mixes units ({listing(units)}). Convert it to one, or --drop it.")


def shown_decimal(frame: pd.DataFrame) -> Decimal | None:
    """The decimal mark that a file's first rows show, if they show one and only one."""
    texts = [cell for cell in frame.iloc[:200, :200].to_numpy(dtype=object).ravel() if isinstance(cell, str)]
    marks = _shown_marks(_readings(_bare(pd.Series(texts, dtype="str").drop_duplicates().str.strip())))
    return marks[0] if len(marks) == 1 else None


def _read_part(cells: pd.Series, origin: Origin, missing: Collection[str], strict: bool) -> Numbers:
    if (plain := _plain(cells, origin)) is not None:
        return Numbers(plain, np.zeros(len(cells), dtype=bool), above_one=_above_one(plain, missing))
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(distinct).astype("str")
    # A workbook's own numbers have no decimal mark to wonder about.
    typed = np.zeros(len(texts), dtype=bool)
    if not isinstance(cells.dtype, pd.StringDtype):
        typed[:] = [isinstance(cell, Real) for cell in distinct]
    values, percent, units, remarks = _read_texts(texts.mask(typed, ""), origin, str(cells.name), strict)
    if typed.any():
        values[typed] = np.asarray(distinct[typed], dtype=float)
    unreadable = np.isnan(values)
    unreadable[unreadable] = [
        (key := value_key(text)) not in NO_NUMBER and key not in missing for text in texts[unreadable]
    ]
    above_one = _above_one(values[~percent], missing)
    return Numbers(np.append(values, np.nan)[codes], np.append(unreadable, False)[codes], units, remarks, above_one)


def _above_one(values: Floats, missing: Collection[str]) -> bool:
    return bool(((np.abs(values) > 1) & ~_is_marker(values, missing)).any())


def _is_marker(values: Floats, missing: Collection[str]) -> Bools:
    return np.isin(values, [float(each) for each in missing if re.fullmatch(r"-?\d+(\.\d+)?", each)])


def _plain(cells: pd.Series, origin: Origin) -> Floats | None:
    """The fast path, for a column of nothing but machine-written numbers and gaps."""
    if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_complex_dtype(cells):
        return cells.to_numpy(dtype=float, na_value=np.nan)
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    texts = pa.array(cells, type=pa.large_string())
    if origin.decimal != "point" and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    if (values := _cast(texts)) is not None:
        return values
    texts = pc.ascii_trim_whitespace(texts)
    return _cast(pc.if_else(pc.is_in(texts, _GAPS), None, texts))


def _cast(texts: pa.Array) -> Floats | None:
    try:
        for part in (texts[:20], texts[:1000], texts):  # Arrow is slow to fail on a long column
            values = part.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _read_texts(
    texts: pd.Series, origin: Origin, column: str, strict: bool
) -> tuple[Floats, Bools, set[str], list[str]]:
    """The values, which of them were percentages, their units, and remarks on how they were read."""
    texts = pd.Series(pc.utf8_normalize(pa.array(texts), "NFKC"), dtype="str").str.strip(' \t\r\n"\u200b\ufeff')
    word = _word_unit(texts)
    readings = _readings(_bare(texts.str.removesuffix(word) if word else texts))
    point, comma = readings["point"], readings["comma"]
    values = np.where(np.isnan(point), comma, point)
    remarks = []
    if (twofold := (point != comma) & ~np.isnan(point + comma)).any():
        shown = _shown_marks(readings)
        mark = shown[0] if len(shown) == 1 else origin.decimal
        at = int(twofold.argmax())
        if mark is None and strict:
            raise InputError(
                f"In {origin.name}, {texts.iloc[at]} in the column {column} could be {point[at]:g} or "
                f"{comma[at]:g}. Name the decimal mark with --set decimal=point or --set decimal=comma."
            )
        values = np.where(twofold, readings[mark or "point"], values)
        if len(shown) != 1:
            remarks.append(f"{texts.iloc[at]} is read as {values[at]:g} (see --set decimal=)")
    read = texts[~np.isnan(values)]
    signed = read[read.str.contains(_CURRENCY)].str.replace(rf".*?({_CURRENCY}).*", r"\1", regex=True)
    units = {_CURRENCY_CODES.get(sign, sign) for sign in signed.unique()} | ({word} - {""})
    if (percent := texts.str.endswith("%").to_numpy(dtype=bool) & ~np.isnan(values)).any():
        values[percent] /= 100
        units.add("%")
        remarks.append("50% is read as 0.5")
    return values, percent, units, remarks


def _word_unit(texts: pd.Series) -> str:
    """The word that follows nearly every number, as in "70 kg"."""
    figures = texts[:200][texts[:200].str.contains(r"\d")]
    words = [match[1] for text in figures if (match := _WORD_UNIT.fullmatch(text))]
    shared = words and words.count(words[0]) > 0.9 * len(figures)
    return words[0] if shared and not re.fullmatch(_CURRENCY, words[0]) else ""


def _bare(texts: pd.Series) -> pd.Series:
    """Without currency and percent signs, and with accountants' negatives written plainly."""
    if not texts.str.contains(r"[^\d.,-]|-$").any():
        return texts
    texts = texts.str.replace(rf" ?(?:{_CURRENCY}|%$) ?", "", regex=True).str.replace("−", "-").str.strip()
    return texts.str.replace(r"^\((.+)\)$|^(.*\d)-$", r"-\1\2", regex=True)


def _readings(texts: pd.Series) -> dict[Decimal, Floats]:
    """What each text is worth under either decimal mark: NaN where that mark makes no sense of it."""
    readings: dict[Decimal, Floats] = {}
    for mark, shape in _SHAPES.items():
        fits = texts.str.fullmatch(shape).to_numpy(dtype=bool)
        digits = texts[fits]
        for grouping in ("," if mark == "point" else ".", " ", "'", "’"):
            digits = digits.str.replace(grouping, "")
        readings[mark] = np.full(len(texts), np.nan)
        plain = pa.array(digits.str.replace(",", "."), type=pa.large_string())
        readings[mark][fits] = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return readings


def _shown_marks(readings: dict[Decimal, Floats]) -> list[Decimal]:
    """The marks under which some text makes sense that makes none under the other."""
    neither = np.isnan(readings["point"] + readings["comma"])
    return [mark for mark, values in readings.items() if (neither & ~np.isnan(values)).any()]
