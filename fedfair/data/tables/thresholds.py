"""A value such as ">=45", which cuts a column of numbers in two."""

import operator
import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.tables.columns import describe_unreadable, read_measures
from fedfair.data.tables.source import Source
from fedfair.data.tables.values import Values
from fedfair.errors import InputError

_RULES = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_OPPOSITE = {">=": "<", ">": "<=", "<=": ">", "<": ">="}


@dataclass(frozen=True)
class Threshold:
    sign: str
    bound: float

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        plain = (text or "").replace("≥", ">=").replace("≤", "<=").replace(" ", "")
        match = re.fullmatch(r"([<>]=?)(-?(?:\d+\.?\d*|\.\d+))(%?)", plain)
        return cls(match[1], float(match[2]) / (100 if match[3] else 1)) if match else None

    def cut(self, source: Source, column: str, settings: TableSettings, notes: list[str]) -> Values:
        """Code 1 for the rows that meet the threshold, and 0 for the others."""
        numbers = read_measures(source, column, "number", settings)
        absent = np.isnan(numbers.values)
        if numbers.unreadable.any():
            fault = describe_unreadable(source, column, numbers)
            if numbers.unreadable.sum() > 0.1 * (~absent).sum():
                raise InputError(
                    f"The threshold {self.sign}{self.bound:.12g} needs numbers, but {column} has {fault}. "
                    "Correct the cells, or give one of the column's values instead."
                )
            notes.append(f"{column}: {fault}, counted as missing.")
        codes = np.where(absent, -1, _RULES[self.sign](numbers.values, self.bound)).astype(np.int64)
        names = (f"{column} {sign} {self.bound:.12g}" for sign in (_OPPOSITE[self.sign], self.sign))
        return Values(codes, tuple(names))

    def check_splits(self, values: Values, setting: str) -> None:
        for name, count in zip(values.names, values.counts, strict=True):
            if not count:
                raise InputError(f"No row has {name}. Give --{setting} a threshold with rows on both sides.")


def threshold_for(text: str | None, source: Source, column: str) -> Threshold | None:
    """The threshold in `text`, unless the column has that very text as a value, as in "<25" and "25-40"."""
    threshold = Threshold.parse(text)
    if threshold is None or text is None or pd.api.types.is_numeric_dtype(source.frame[column]):
        return threshold
    cells = source.frame[column].astype("str").str.replace(" ", "")
    return None if (cells == text.replace(" ", "")).any() else threshold
