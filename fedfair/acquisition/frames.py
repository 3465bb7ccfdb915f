"""Arrays of features, labels and groups as the one DataFrame that the table reader takes."""

from collections.abc import Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedfair.errors import InputError

FrameOrPath = str | Path | pd.DataFrame


@dataclass(frozen=True)
class Names:
    """What to call the label and the sensitive columns, and which columns were added for the groups."""

    label: Any
    sensitive: Any
    hidden: tuple[str, ...] = ()

    def pool(self, pool: Any) -> FrameOrPath:
        """A pool in the table's layout, from a table or from (features, labels, groups)."""
        if isinstance(pool, str | Path):
            return pool
        features, labels, groups = (*pool, None, None)[:3] if isinstance(pool, tuple) else (pool, None, None)
        frame = _frame(features, "pool")
        if labels is not None:
            frame[self.label] = _columns(labels, "pool's label", len(frame), 1).iloc[:, 0].array
        if groups is not None:
            names = [self.sensitive] if isinstance(self.sensitive, str) else self.sensitive
            values = _columns(groups, "pool's sensitive", len(frame), len(names))
            for name, (_, column) in zip(names, values.items(), strict=True):
                frame[name] = column.array
        return frame


def as_source(data: Any, label: Any, sensitive: Any) -> tuple[FrameOrPath, Names]:
    """`data` with any arrays of labels and groups joined to it, row by row in order."""
    if isinstance(data, str | Path):
        return data, Names(label, sensitive)
    frame, hidden = _frame(data, "data"), ()
    if not isinstance(data, pd.DataFrame):  # a matrix's columns go by number
        label, sensitive = (f"x{given}" if isinstance(given, int) else given for given in (label, sensitive))
    if _holds_values(label, frame):
        [label] = _join(frame, _columns(label, "label", len(frame), 1), "label")
    if _holds_values(sensitive, frame):
        own = set(frame.columns)
        sensitive = _join(frame, _columns(sensitive, "sensitive", len(frame)), "group")
        hidden = tuple(name for name in sensitive if name not in own)
    return frame, Names(label, sensitive, hidden)


def _frame(data: Any, what: str) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=False)
    try:
        frame = pd.DataFrame(data.toarray() if hasattr(data, "toarray") else data, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {what} is not a table ({error}). Give a name, a path, a DataFrame or a matrix."
        ) from error
    return frame.add_prefix("x") if isinstance(frame.columns, pd.RangeIndex) else frame


def _holds_values(given: object, frame: pd.DataFrame) -> bool:
    if isinstance(given, list | tuple):  # a short list names columns
        return len(given) > frame.shape[1] or len(given) == len(frame)
    return isinstance(given, Sized) and not isinstance(given, str | pd.Index)


def _columns(values: Any, what: str, rows: int, width: int | None = None) -> pd.DataFrame:
    shape = np.shape(values)
    if len(shape) not in (1, 2) or shape[0] != rows or width not in (None, (*shape, 1)[1]):
        raise InputError(
            f"The {what} values have shape {shape}, for {rows:,} rows. "
            "Give one for each row, in the same columns for a table and its pool."
        )
    return pd.DataFrame(values)


def _join(frame: pd.DataFrame, values: pd.DataFrame, default: str) -> tuple[str, ...]:
    """Add to `frame` the columns of `values` that it does not hold already, and return all their names."""
    names = []
    for given, column in values.items():
        name = given if isinstance(given, str) else default
        while name in frame.columns and not frame[name].array.equals(column.array):
            name = f"{name} {default}"
        frame[name] = column.array
        names.append(name)
    return tuple(names)
