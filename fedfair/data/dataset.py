"""The shapes that data takes: a data set as read, and examples ready for a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fedfair.config.recipes import DataKind
from fedfair.vectors import Ints

Inputs = NDArray[Any]
"""float32, with images as channels × height × width; for text, rows of word numbers."""
Labels = NDArray[Any]
"""Class codes; for regression, numbers."""
FEWEST_PEOPLE = 5
"""No reported figure describes fewer rows, as it could give one of them away."""
PADDING, UNKNOWN, FIRST_WORD = range(3)
"""The word numbers with a fixed meaning. Padding comes only after a sentence."""


@dataclass(frozen=True)
class Examples:
    """Model inputs, labels, and group codes or -1."""

    x: Inputs
    y: Labels
    groups: Ints

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return type(self)(self.x[rows], self.y[rows], self.groups[rows])

    def read_only(self) -> Self:
        """A view that refuses to be changed."""
        return type(self)(*(np.broadcast_to(array, array.shape) for array in (self.x, self.y, self.groups)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The rows of all `parts`, in order."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("x", "y", "groups")))


NO_ROWS = Examples(np.empty((0, 0), np.float32), np.empty(0, np.int64), np.empty(0, np.int64))


@dataclass(frozen=True)
class Schema:
    """What the codes in `Examples` mean."""

    classes: tuple[str, ...]
    """Empty where the label is not a class."""
    group_names: tuple[str, ...] = ()
    favourable: int | None = None
    privileged: int | None = None
    vocabulary: int = 0
    """For text, how many word numbers there are."""
    label_mean: float = 0.0
    label_spread: float = 1.0
    """A regression label y stands for label_mean + label_spread · y."""
    class_weights: tuple[float, ...] = ()
    """Where classes count equally: the weight of one training example of each."""
    task: str = "classes"
    """What is learned: classes, regression or rl."""
    game: str = ""
    """The name of the game, where clients play and hold no rows."""

    @property
    def has_rows(self) -> bool:
        return not self.game


@dataclass(frozen=True)
class Encoding:
    """A fitted way to turn rows of a data set into model inputs, and its description for `inputs.json`."""

    inputs: Callable[[Ints], Inputs]
    description: dict[str, Any]
    schema: Schema | None = None
    """The data set's schema, if the fit adds to it."""
    labels: Callable[[Labels], Labels] = np.asarray
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    """What may be wrong with the data, which a reader must see before any result."""


@dataclass(frozen=True)
class Dataset:
    """A whole data set. It is scaled only once the split says which rows the scaling may see."""

    kind: DataKind
    schema: Schema
    labels: Labels
    fit_encoding: Callable[[Ints], Encoding]
    test_rows: int = 0
    """How many rows at the end are the data set's own test set."""
    test_share: float = 0.2
    """The share of the rows that is set aside for testing, if it has none."""
    groups: Ints | None = None
    sites: Ints | None = None
    site_names: tuple[str, ...] = ()
    further_scores: bool = False
    """Whether accuracy hides so much that AUC and balanced accuracy are reported too."""
    in_time_order: bool = False
    notes: tuple[str, ...] = ()
