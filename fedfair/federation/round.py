"""What a strategy is told, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from fedfair.config.run import RunConfig
from fedfair.training.summarising import FeatureSpace
from fedfair.valuation.summaries import Summary
from fedfair.vectors import Deferred, Floats, Ints, Vector


class Validate(Protocol):
    def __call__(self, models: Sequence[Vector], rows: int | None = None) -> list[float]:
        """Each model's score on the server's validation set, or on its first `rows`. Higher is better."""


@dataclass(frozen=True)
class Federation:
    """What the server knows before the first round. It holds no client's data, and no test data."""

    config: RunConfig
    names: Sequence[str]
    initial: Vector
    """The model that every client starts from."""
    tensor_shapes: Sequence[tuple[int, ...]]
    """The shapes of the tensors that a model's entries fill, in order."""
    validate: Validate
    space: FeatureSpace | None = None
    """The features of summaries, if the strategy `needs_summaries` and the clients can make them."""
    without: int | None = None
    """A client that has left, under the setting `leave`. It keeps its id, and never trains."""
    validation_loss: Validate | None = None
    """As `validate`, but each model's mean loss; `None` where the server has no rows of its own."""

    @property
    def members(self) -> Ints:
        """The ids of the clients that have not left."""
        return np.array([client for client in range(len(self.names)) if client != self.without])

    @property
    def tensor_sizes(self) -> list[int]:
        """How many entries of a model belong to each of its tensors."""
        return [prod(shape) for shape in self.tensor_shapes]

    def tensors(self, model: Vector) -> list[Floats]:
        """`model`, cut into its tensors."""
        parts = np.split(model, np.cumsum(self.tensor_sizes)[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.tensor_shapes, strict=True)]


@dataclass(frozen=True)
class Round:
    """What the clients that trained sent back. Every array follows the order of `clients`, which rises."""

    number: int
    clients: Ints
    updates: Floats
    """Clients × parameters: the change that each made to the model that it holds."""
    sizes: Ints
    """The examples that each trained on."""
    reports: Sequence[Mapping[str, float]] = ()
    """What each one's `Client.report` gave."""
    losses: Floats = field(default_factory=lambda: np.empty(0))
    """Each one's loss on its own examples before it trained, if the strategy `needs_losses`."""
    summaries: Mapping[int, Summary] = field(default_factory=dict)
    """By client: those that arrived in this round."""
    companion_updates: Mapping[int, Vector] = field(default_factory=dict)
    """By client: what its `update_companion` gave."""

    @property
    def weights(self) -> Floats:
        """Each one's share of this round's examples."""
        shares: Floats = self.sizes / (self.sizes.sum() or 1)
        return shares

    def combined(self, weights: Floats) -> Vector:
        """The sum of the updates, each times its weight."""
        return np.asarray(weights.astype(np.float32) @ self.updates)


@dataclass(frozen=True)
class Add:
    """A reward that is added to the model that the client holds."""

    change: Vector | Deferred


@dataclass(frozen=True)
class Replace:
    """A reward that takes the place of the model that the client holds."""

    model: Vector | Deferred


@dataclass(frozen=True)
class Decision:
    """A round's outcome. `values`, `shares` and `columns` hold one number for every client, or one for all."""

    rewards: Mapping[int, Add | Replace]
    """By client. One that is left out keeps the model that it held before the round."""
    values: ArrayLike = np.nan
    shares: ArrayLike = np.nan
    """How richly each is rewarded, from 0 to 1."""
    columns: Mapping[str, ArrayLike] = field(default_factory=dict)
    """Further columns for rounds.csv."""
