"""A value that cuts a column in two: a threshold such as ">=45", a range such as 25-60, or several values."""

import operator
import re
from dataclasses import dataclass

import numpy as np

from fedfair.config.table import TableSettings
from fedfair.data.tables.columns import describe_unreadable, read_categories, read_measures
from fedfair.data.tables.source import Source
from fedfair.data.tables.values import Finder, Values, recode
from fedfair.errors import InputError

_RULES = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_OPPOSITE = {">=": "<", ">": "<=", "<=": ">", "<": ">=", "in": "not in"}
_NUMBER = r"(-?(?:\d+\.?\d*|\.\d+))"


@dataclass(frozen=True)
class Cut:
    sign: str
    bound: float = 0
    upper: float | None = None
    """A range runs from `bound` to this, and holds both."""
    values: tuple[str, ...] = ()

    def __call__(self, source: Source, column: str, settings: TableSettings, notes: list[str]) -> Values:
        """Code 1 for the rows that meet it, and 0 for the others."""
        limits = ", ".join(self.values) or "-".join(f"{n:.12g}" for n in (self.bound, self.upper) if n is not None)
        names = tuple(f"{column} {sign} {limits}" for sign in (_OPPOSITE[self.sign], self.sign))
        if self.values:
            cells, finder = read_categories(source, column, settings), Finder(self.values)
            return Values(recode(cells.codes, [int(finder.get(name) >= 0) for name in cells.names]), names)
        numbers = read_measures(source, column, "number", settings)
        absent, found = np.isnan(numbers.values), numbers.values
        if numbers.unreadable.any():
            fault = describe_unreadable(source, column, numbers)
            if numbers.unreadable.sum() > 0.1 * (~absent).sum():
                raise InputError(f"{names[1]} needs numbers, but it has {fault}. Correct them, or name its values.")
            notes.append(f"{column}: {fault}, counted as missing.")
        met = (
            _RULES[self.sign](found, self.bound)
            if self.upper is None
            else (self.bound <= found) & (found <= self.upper)
        )
        return Values(np.where(absent, -1, met).astype(np.int64), names)


def check_splits(values: Values, setting: str) -> None:
    for name, count in zip(values.names, values.counts, strict=True):
        if not count:
            raise InputError(f"No row has {name}. Give --{setting} a cut with rows on both sides.")


def cut_for(text: str | None, source: Source, column: str, settings: TableSettings) -> Cut | None:
    """The cut in `text`, unless the column has that very text as a value, as in "<25" or "White, not Hispanic"."""
    plain = (text or "").replace("≥", ">=").replace("≤", "<=").replace(" ", "")
    threshold, span = (
        re.fullmatch(f"([<>]=?){_NUMBER}(%?)", plain),
        re.fullmatch(f"{_NUMBER}(?:[-–]|to){_NUMBER}", plain),
    )
    if text is None or not (threshold or span or "," in plain):
        return None
    finder = Finder(names := read_categories(source, column, settings).names)
    if finder.get(text) >= 0 or plain in (name.replace(" ", "") for name in names):
        return None
    if threshold:
        return Cut(threshold[1], float(threshold[2]) / (100 if threshold[3] else 1))
    if span:
        return Cut("in", float(span[1]), float(span[2]))
    return Cut("in", values=tuple(names[finder.require(part, f"value of {column}:")] for part in text.split(",")))
