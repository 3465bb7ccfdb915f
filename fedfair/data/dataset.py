"""The shapes that data takes: a data set as read, and examples ready for a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fedfair.config.recipes import DataKind
from fedfair.vectors import Bools, Floats, Ints

Inputs = NDArray[Any]
"""float32, with images as channels × height × width; for text, rows of word numbers."""
Labels = NDArray[Any]
"""Class codes; for regression, numbers."""
FEWEST_PEOPLE = 5
"""No reported figure describes fewer rows, as it could give one of them away."""
PADDING, UNKNOWN, FIRST_WORD = range(3)
"""The word numbers with a fixed meaning. Padding comes only after a sentence."""


def has_label(labels: Labels) -> Bools:
    """Where the label is known: a class that is not is -1, and a number NaN."""
    return ~np.isnan(labels) if labels.dtype.kind == "f" else labels >= 0


def is_measured(labels: Floats) -> bool:
    """Whether numeric labels measure something. Classes are few, or are numbered from 0 or 1 and all are common."""
    distinct, counts = np.unique_counts(labels)
    counts_classes = distinct.min(initial=0) >= 0 and distinct.max(initial=0) <= len(distinct)
    is_uneven = counts.max(initial=0) > 10 * counts.min(initial=len(labels)) and not (
        counts_classes and counts.min() >= 5
    )
    return len(distinct) > 10 and bool((labels % 1).any() or is_uneven or len(distinct) * 5 > len(labels))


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
    """What is learned: classes, regression, forecast or rl."""
    tokens: int = 0
    """Where a user's inputs are ids for an embedding: how many ids there are."""
    game: str = ""
    """The name of the game, where clients play and hold no rows."""

    @classmethod
    def of_inputs(cls, inputs: Mapping[str, Any]) -> Self:
        """As much of it as a run's inputs.json tells."""
        told = {key: inputs[key] for key in ("label_mean", "label_spread", "tokens") if key in inputs}
        classes, weights = tuple(inputs["classes"]), tuple(inputs.get("class_weights", ()))
        return cls(classes, class_weights=weights, task="classes" if classes else "regression", **told)

    @property
    def has_rows(self) -> bool:
        return not self.game

    def targets(self, labels: Labels) -> Labels:
        """`labels` as a model is trained on them."""
        return labels if self.classes else ((labels - self.label_mean) / self.label_spread).astype(np.float32)


@dataclass(frozen=True)
class Encoding:
    """A fitted way to turn rows of a data set into model inputs, and its description for `inputs.json`."""

    inputs: Callable[[Ints], Inputs]
    description: dict[str, Any]
    schema: Schema | None = None
    """The data set's schema, if the fit adds to it."""
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    """What may be wrong with the data, which a reader must see before any result."""


class Dependence(NamedTuple):
    """What ties a table's rows together, and so decides which are held out."""

    people: Ints | None = None
    """Rows with the same code stay on one side."""
    times: Floats | None = None
    """The latest rows are held out."""
    words: str = "drawn at random"
    """How a report ends the sentence "The test rows were"."""

    def of(self, rows: Ints) -> Dependence:
        """That of some of the rows."""
        people, times, words = self
        return Dependence(None if people is None else people[rows], None if times is None else times[rows], words)


INDEPENDENT = Dependence()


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
    dependence: Dependence = INDEPENDENT
    notes: tuple[str, ...] = ()
