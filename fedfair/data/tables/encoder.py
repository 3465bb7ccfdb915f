"""Cleaned columns to the matrix that a model reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from fedfair.data.tables.scales import OTHER_UNIT, SURELY_ANOTHER_UNIT
from fedfair.data.tables.spelling import counted, listing
from fedfair.errors import InputError
from fedfair.vectors import Floats, Ints

MOST_VALUES = 100
"""Of one category's values, how many may have a matrix column of their own."""
MOST_SHARED_VALUES = 1_000
"""The same, for all categories together."""
_MOST_VALUE_CELLS = 250_000_000  # 1 GB: a long table gets fewer such columns
_ENOUGH_TO_COMPARE = 20
_FURTHEST = 100.0  # in standard deviations; one mistyped cell must not overflow a model


@dataclass(frozen=True)
class Scale:
    column: str
    mean: float
    deviation: float
    flags_missing: bool

    @classmethod
    def fit(cls, column: str, values: Floats) -> Self:
        present = values[~np.isnan(values)]
        varies = len(present) and present.min() < present.max()
        mean, deviation = (present.mean(), present.std()) if varies else (0, 0)
        return cls(column, float(mean), float(deviation), len(present) < len(values))

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column} is missing"][: 1 + self.flags_missing]

    def doubts(self, cells: pd.Series) -> Iterator[str]:
        """How new rows look unlike the fitted ones. Raises `InputError` where they surely have another unit."""
        if (absent := int(cells.isna().sum())) and not self.flags_missing:
            yield f"{self.column} is empty or unreadable in {counted(absent, 'row')}, and taken there as average."
        mean = cells.mean()
        if self.mean > self.deviation / 2 > 0 and mean > 0:  # else a ratio of means says nothing
            ratio, are_many = max(mean / self.mean, self.mean / mean), cells.count() >= _ENOUGH_TO_COMPARE
            fault = f"{self.column} is about {mean / self.mean:.3g} times as large as in the run's table"
            if ratio > SURELY_ANOTHER_UNIT and are_many:
                raise InputError(f"{fault}. Convert it to the table's unit.")
            if ratio > OTHER_UNIT and abs(mean - self.mean) > self.deviation * (1 if are_many else 3):
                yield f"{fault}. If their units differ, convert it."

    def fill(self, block: Floats, cells: pd.Series) -> None:
        # A column that never varied taught the model nothing, so it stays at zero in every row.
        scaled = (cells.to_numpy(dtype=float) - self.mean) / (self.deviation or np.inf)
        absent = np.isnan(scaled)
        scaled[absent] = 0
        block[:, 0] = scaled.clip(-_FURTHEST, _FURTHEST)
        if self.flags_missing:
            block[:, 1] = absent


@dataclass(frozen=True)
class OneHot:
    column: str
    values: tuple[str, ...]
    has_other: bool
    flags_missing: bool

    @property
    def names(self) -> list[str]:
        further = compress(
            [f"{self.column} is rare", f"{self.column} is missing"], [self.has_other, self.flags_missing]
        )
        return [*(f"{self.column}={value}" for value in self.values), *further]

    def doubts(self, cells: pd.Series) -> Iterator[str]:
        """How new rows look unlike the fitted ones. It names no cell, as a server may read it."""
        unseen = int((cells.notna() & ~cells.isin(self.values)).sum())
        if unseen > (len(cells) / 2 if self.has_other else 0):
            yield (
                f"{self.column} has words that the run never saw in {counted(unseen, 'row')}, so the model cannot "
                f"use them. It knows {listing(self.values)}."
            )

    def fill(self, block: Floats, cells: pd.Series) -> None:
        cells = cells.astype("category")
        places = pd.Index(self.values, dtype="str").get_indexer(cells.cat.categories)
        places[places < 0] = len(self.values) if self.has_other else -1
        missing_place = len(self.values) + self.has_other if self.flags_missing else -1
        place_of_row = np.append(places, missing_place)[cells.cat.codes.to_numpy()]
        rows = np.flatnonzero(place_of_row >= 0)
        block[rows, place_of_row[rows]] = 1


class Encoder:
    """Standardises numbers and one-hot encodes categories, by what it saw in some rows of `features`.

    A missing number becomes the mean. Rare and unseen values share one column. Missing cells are flagged
    in the columns that had any.
    """

    def __init__(self, features: pd.DataFrame, rows: Ints) -> None:
        if not len(rows):
            raise InputError("No rows are left to train on. Use a table with more rows.")
        counts = {
            column: np.bincount(
                cells.cat.codes.to_numpy()[rows].astype(np.int64) + 1, minlength=len(cells.cat.categories) + 1
            )
            for column in features.columns
            if isinstance((cells := features[column]).dtype, pd.CategoricalDtype)
        }
        room = min(MOST_SHARED_VALUES, _MOST_VALUE_CELLS // len(features))
        kept = _common_values({column: each[1:] for column, each in counts.items()}, room)
        self.parts: list[Scale | OneHot] = []
        for column in features.columns:
            if column in counts:
                values = tuple(features[column].cat.categories[kept[column]])
                has_other = np.count_nonzero(counts[column][1:]) > len(values)
                self.parts.append(OneHot(column, values, bool(has_other), bool(counts[column][0])))
            else:
                self.parts.append(Scale.fit(column, features[column].to_numpy()[rows]))
        self.names = tuple(name for part in self.parts for name in part.names)
        """The matrix's columns."""

    def __call__(self, features: pd.DataFrame) -> Floats:
        """A float32 matrix with a row for each of `features`."""
        return encode(self.parts, features)


def encode(parts: Sequence[Scale | OneHot], features: pd.DataFrame) -> Floats:
    """The matrix that `parts` make of `features`."""
    edges = np.cumsum([0, *(len(part.names) for part in parts)])
    matrix = np.zeros((len(features), edges[-1]), dtype=np.float32)
    for place, part in enumerate(parts):
        part.fill(matrix[:, edges[place] : edges[place + 1]], features[part.column])
    return matrix


def _common_values(counts: dict[str, Ints], room: int) -> dict[str, list[int]]:
    """The codes that get their own matrix column: every category's commonest first, then its second..."""
    ranked = [
        (rank, -int(each[code]), column, int(code))
        for column, each in counts.items()
        for rank, code in enumerate(np.argsort(-each, kind="stable")[:MOST_VALUES])
        if each[code] >= 2
    ]
    kept: dict[str, list[int]] = {column: [] for column in counts}
    for _, _, column, code in sorted(ranked)[: max(room, len(counts))]:
        kept[column].append(code)
    return {column: sorted(codes) for column, codes in kept.items()}
