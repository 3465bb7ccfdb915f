"""A column of dates as days since 1970."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from fedfair.data.tables.numbers import Numbers
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import NO_NUMBER, tidy, value_key
from fedfair.errors import InputError
from fedfair.vectors import Floats

_TIME = r"(?:T|,? +)\d\d?:\d\d.*$"
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(?:\d{4}|\d\d)")
_THREE_PARTS = (
    r"(?i)(?:\d{1,4}(?:st|nd|rd|th)?|[a-z]{3,9})\W*(?:\b\d\d?(?:st|nd|rd|th)?|[a-z]{3,9})\W*(?<!\d)\d{1,4}\.?"
)
_SERIAL = r"^([1-5]\d{4})(?:[.,]\d+)?$"  # a spreadsheet's date that lost its format
_SERIAL_OF_1970 = 25_569


def read_dates(
    source: Source, column: str, missing: Collection[str], day_first: bool | None, *, strict: bool = True
) -> Numbers:
    """The days in `column`. With `strict`, dates that could be read in two ways are refused."""
    parts = {origin.name: _distinct_days(cells) for origin, cells in source.by_origin(column)}
    values, unreadable, remarks = [np.empty(0)], [np.empty(0, dtype=bool)], set()
    for name, (codes, texts) in parts.items():
        numeric = [match for text in texts if (match := _YEAR_LAST.fullmatch(text))]
        order = _day_comes_first(numeric, day_first, f"the column {column} of {name}") if strict else None
        days = np.append(_days(pd.Series(texts, dtype="str"), bool(order)), np.nan)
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


def _days(texts: pd.Series, day_first: bool) -> Floats:
    """The day that each text names, or NaN."""
    texts = texts.str.replace("[年月]", "-", regex=True).str.removesuffix("日")
    days = texts.str.extract(_SERIAL)[0].astype(float) - _SERIAL_OF_1970
    # pandas alone would take "March" or "3-4" for a date, and 2024/2/1 for January if days come first.
    for year_first, own in texts[texts.str.fullmatch(_THREE_PARTS)].groupby(texts.str.match(r"\d{4}")):
        dates = pd.to_datetime(own, errors="coerce", format="mixed", dayfirst=day_first and not year_first)
        dates = dates.mask((dates.dt.year >= 2050) & ~own.str.contains(r"\d{4}"), dates - pd.DateOffset(years=100))
        days.update((dates - pd.Timestamp(0)).dt.days.astype(float))
    return days.to_numpy()
