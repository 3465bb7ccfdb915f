"""A column of dates as days since 1970."""

import re
from collections.abc import Collection
from datetime import date

import numpy as np
import pandas as pd

from fedfair.data.tables.numbers import Numbers
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import NO_NUMBER, tidy, value_key
from fedfair.errors import InputError

_TIME = r"(?:T|,? +)\d\d?:\d\d.*$"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[日.]?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)")
_DAY_NAME = re.compile(r"(\d\d?)(?:st|nd|rd|th|\.)?[ -]?([a-z]{3,9})\.?[ ,-]*(\d{4}|\d\d)", re.IGNORECASE)
_NAME_DAY = re.compile(r"([a-z]{3,9})\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4})", re.IGNORECASE)
_SERIAL = re.compile(r"([1-5]\d{4})(?:[.,]\d+)?")  # a spreadsheet's date that lost its format
_SERIAL_OF_1970 = 25_569
# Spelled out, because the calendar module follows the locale.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_EPOCH = date(1970, 1, 1).toordinal()


def read_dates(
    source: Source, column: str, missing: Collection[str], day_first: bool | None, *, strict: bool = True
) -> Numbers:
    """The days in `column`. With `strict`, dates that could be read in two ways are refused."""
    parts = {origin.name: _distinct_days(cells) for origin, cells in source.by_origin(column)}
    values, unreadable, remarks = [np.empty(0)], [np.empty(0, dtype=bool)], set()
    for name, (codes, texts) in parts.items():
        numeric = [match for text in texts if (match := _YEAR_LAST.fullmatch(text))]
        order = _day_comes_first(numeric, day_first, f"the column {column} of {name}") if strict else None
        days = np.array([*(_day(text, order) for text in texts), np.nan])
        blank = [(key := value_key(text)) in NO_NUMBER or key in missing for text in texts]
        days[[*blank, True]] = np.nan
        values.append(days[codes])
        unreadable.append((np.isnan(days) & ~np.array([*blank, True]))[codes])
        if numeric:
            remarks.add(f"{numeric[0][0]} is read with the {'day' if order else 'month'} first")
        if any(re.search(r"[^\d]\d\d$", text) and not re.match(r"\d{4}", text) for text in texts):
            remarks.add("two-digit years are read as 1950 to 2049")
    return Numbers(np.concatenate(values), np.concatenate(unreadable), remarks=sorted(remarks)[:3])


def _distinct_days(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Without the time of day, even a million rows have few distinct cells."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        cells = cells.dt.tz_localize(None).dt.normalize()
    codes, distinct = pd.factorize(cells)
    day_codes, days = pd.factorize(pd.Series(distinct).astype("str").str.replace(_TIME, "", regex=True))
    return np.append(day_codes, -1)[codes], [tidy(each) for each in days]


def _day_comes_first(dates: list[re.Match[str]], given: bool | None, place: str) -> bool:
    by_day = [match[0] for match in dates if int(match[2]) <= 12 < int(match[1]) <= 31]
    by_month = [match[0] for match in dates if int(match[1]) <= 12 < int(match[2]) <= 31]
    if bool(by_day) != bool(by_month):
        return bool(by_day)
    if given is not None:
        return given
    # Nobody writes the month first with dots.
    twofold = [match[0] for match in dates if int(match[1]) != int(match[2]) and "." not in match[0]]
    if not twofold:
        return True
    fault = f"both {by_day[0]} and {by_month[0]} occur" if by_day else f"{twofold[0]} could be either of two days"
    raise InputError(
        f"In {place}, {fault}. Say which comes first with --set day_first=true or --set day_first=false, "
        "or --drop the column."
    )


def _day(text: str, day_first: bool | None) -> float:
    """The day that `text` names, or NaN. With `day_first` unknown, either order will do."""
    if match := _SERIAL.fullmatch(text):
        return int(match[1]) - _SERIAL_OF_1970
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = match.groups()
    elif match := _YEAR_LAST.fullmatch(text):
        day, month, year = match.groups()
        if day_first is False or (day_first is None and int(month) > 12):
            day, month = month, day
    elif match := _DAY_NAME.fullmatch(text):
        day, month, year = match.groups()
    elif match := _NAME_DAY.fullmatch(text):
        month, day, year = match.groups()
    else:
        return np.nan
    century = 0 if len(year) == 4 else 1900 if int(year) >= 50 else 2000
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
        return date(century + int(year), number, int(day)).toordinal() - _EPOCH
    except ValueError:
        return np.nan
