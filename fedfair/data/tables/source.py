"""Cells under their column names, each row knowing where it came from; and the limits on their number."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from fedfair.errors import InputError
from fedfair.vectors import Bools, Ints

Decimal = Literal["point", "comma"]

MOST_COLUMNS = 5_000
MOST_CELLS = 200_000_000
_SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class Origin:
    """One file. Sites write numbers and dates in their own ways, so each file is read by its own habits."""

    name: str
    decimal: Decimal | None = "point"


@dataclass(frozen=True)
class Source:
    """The rows of one or more files, in order."""

    frame: pd.DataFrame
    origins: tuple[Origin, ...]
    origin_of_row: Ints
    row_numbers: Ints

    @classmethod
    def of(cls, frame: pd.DataFrame, origin: Origin) -> Self:
        """The rows of one file. The index of `frame` holds their numbers, as a spreadsheet shows them."""
        return cls(frame.reset_index(drop=True), (origin,), np.zeros(len(frame), np.int64), frame.index.to_numpy())

    @property
    def name(self) -> str:
        return self.origins[0].name if len(self.origins) == 1 else "the folder"

    def where(self, position: int) -> str:
        return f"row {self.row_numbers[position]} of {self.origins[self.origin_of_row[position]].name}"

    def first(self, rows: Bools) -> str:
        return self.where(int(rows.argmax()))

    def take(self, rows: Bools | Ints) -> Self:
        return replace(
            self,
            frame=self.frame.iloc[rows].reset_index(drop=True),
            origin_of_row=self.origin_of_row[rows],
            row_numbers=self.row_numbers[rows],
        )

    def sample(self, column: str) -> Self:
        """Enough filled cells of `column` to tell what it holds, from all over the table."""
        cells = self.frame[column]
        filled = replace(self, frame=cells.to_frame())
        if len(cells) > _SAMPLE_ROWS:
            drawn = filled.take(_draw(np.arange(len(cells))))
            if (present := ~is_blank(drawn.frame[column])).mean() > 0.5:
                return drawn.take(present)
        return filled.take(_draw(np.flatnonzero(~is_blank(cells))))

    def files(self) -> Iterator[tuple[Origin, slice]]:
        """Each file that has rows here, and where they are."""
        bounds = np.searchsorted(self.origin_of_row, np.arange(len(self.origins) + 1))
        for origin, start, stop in zip(self.origins, bounds, bounds[1:], strict=False):
            if stop > start:
                yield origin, slice(start, stop)

    def by_origin(self, column: str) -> Iterator[tuple[Origin, pd.Series]]:
        return ((origin, self.frame[column].iloc[rows]) for origin, rows in self.files())


def _draw(rows: Ints) -> Ints:
    # A fixed draw, not a stride, which could fall in step with a sorted or cyclic table.
    return np.sort(np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLE_ROWS), replace=False))


def is_blank(cells: pd.Series) -> Bools:
    """Which cells hold nothing at all."""
    blank = cells.isna().to_numpy()
    if pd.api.types.is_string_dtype(cells.dtype):
        return blank | (cells == "").to_numpy(dtype=bool, na_value=True)
    return blank


def check_size(name: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep the ones that matter, or save numeric features as an .npz data set."
        )
    if rows * columns > MOST_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows of {columns:,} columns, and the limit is {MOST_CELLS:,} cells. "
            "Use a sample of its rows, or fewer columns."
        )
