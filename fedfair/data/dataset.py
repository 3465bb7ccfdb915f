"""The shapes that data takes: a data set as read, and examples ready for a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fedfair.config.recipes import Kind
from fedfair.vectors import Floats, Ints


@dataclass(frozen=True)
class Examples:
    """Model inputs (float32; images as channels × height × width), class codes, and group codes or -1."""

    x: Floats
    y: Ints
    groups: Ints

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return type(self)(self.x[rows], self.y[rows], self.groups[rows])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The rows of all `parts`, in order."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("x", "y", "groups")))


@dataclass(frozen=True)
class Schema:
    """What the codes in `Examples` mean."""

    classes: tuple[str, ...]
    group_names: tuple[str, ...] = ()
    favourable: int | None = None
    privileged: int | None = None


@dataclass(frozen=True)
class Encoding:
    """A fitted way to turn rows of a data set into model inputs, and its description for `inputs.json`."""

    inputs: Callable[[Ints], Floats]
    description: dict[str, Any]


@dataclass(frozen=True)
class Dataset:
    """A whole data set. It is scaled only once the split says which rows the scaling may see."""

    kind: Kind
    schema: Schema
    labels: Ints
    fit_encoding: Callable[[Ints], Encoding]
    test_rows: int = 0
    """How many rows at the end are the data set's own test set."""
    groups: Ints | None = None
    sites: Ints | None = None
    site_names: tuple[str, ...] = ()
    is_table: bool = False
    notes: tuple[str, ...] = ()
