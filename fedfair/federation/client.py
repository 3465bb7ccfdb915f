"""The honest client, which is also the class that every other client extends."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from torch import Tensor, nn

from fedfair.config.base import Settings
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples, Schema
from fedfair.data.split import Shard
from fedfair.randomness import generator
from fedfair.training.summarising import summarise
from fedfair.training.tasks import Task
from fedfair.training.trainer import Fitted, Schedule, Trainer
from fedfair.valuation.summaries import Summary
from fedfair.vectors import Floats, Vector


@dataclass(frozen=True)
class Site:
    """Everything that one client is given, and that no round changes."""

    id: int
    kind: type["Client"]
    shard: Shard
    schema: Schema
    trainer: Trainer
    config: RunConfig
    options: Settings
    task: Task
    features: nn.Module | None = None
    """The user's frozen network, if summaries are made with one."""


class Client:
    """Trains on its own data, and uploads the change.

    A subclass overrides the hooks that it needs. The object is made anew for each message, as on every Flower
    runtime. Attributes that a hook sets are kept for it, if they are plain data: see docs/extending.md.
    """

    class Options(Settings):
        """A subclass declares its settings here. They are set in the config's section of its name."""

    needs_pool: ClassVar[bool] = False
    """Whether part of the shard must be set aside as `pool`."""

    cheats: ClassVar[bool] = False
    """Whether it spoils its own training. Its standalone baseline is then the honest client's."""

    def __init__(self, site: Site, round_: int) -> None:
        self.id = site.id
        self.round = round_
        self.config = site.config
        self.options: Any = site.options
        self.schema = site.schema
        self.task = site.task
        self.trainer = site.trainer
        self.pool = site.shard.pool
        self.data = site.shard.rows(site.schema, site.config, site.id, round_)
        if type(self) is not Client:  # other strategies' runs share these rows, and a hook might write to them
            self.data, self.pool = self.data.read_only(), self.pool.read_only()
        self.rng = generator(site.config.seed, "client", site.id, round_)
        self.instructions: dict[str, Any] = {}
        """What the strategy sent with this round's model."""
        self.companion: Vector | None = None
        """The second model that the strategy sent, if it did."""
        self._trained: list[Vector] | None = None

    @classmethod
    def check(cls, schema: Schema, config: RunConfig) -> None:
        """Hook: raise `InputError` if this kind of client cannot work on such data. Called before any training."""

    @classmethod
    def explain(cls, clients: pd.DataFrame) -> list[str]:
        """Hook: take a finished run's table of clients, and return notes for its summary."""
        return []

    def setup(self) -> None:
        """Hook: set the first state. Called once, before the client's first round."""

    def prepare(self, model: Vector) -> None:
        """Hook: look at the model that the client holds, before it trains in a round."""

    def examples(self) -> Examples:
        """Hook: the rows to train on. Their number is the client's weight in an average."""
        return self.data

    def loss(self, network: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        """Hook: the loss of one batch."""
        return self.task.loss(network(x), y)

    def update(self, model: Vector) -> Vector:
        """Hook: the change to `model` that the client uploads."""
        return self.fit(model) - model

    def update_companion(self, trained: Vector) -> Vector | None:
        """Hook: the change to `companion` that the client uploads, given its own model after `update`."""
        return None

    def report(self) -> dict[str, float]:
        """Hook: numbers to tell the server after training. They become columns of the run's tables."""
        return {}

    def update_alone(self, model: Vector) -> Vector:
        """The change that the client's training makes to `model`, whatever `update` then does to it for upload."""
        if type(self).update is Client.update:
            return self.update(model)
        draws, self._trained = self.rng.bit_generator.state, []
        with suppress(Exception):  # the federation's own run reports it
            self.update(model.copy())
        trained, self._trained = self._trained, None
        if not trained:  # it uploads without training, which would get it nowhere alone
            self.rng.bit_generator.state = draws
            trained = [self.fit(model)]
        return trained[0] - model

    def offered_rows(self) -> Examples:
        """The rows that it really puts into the federation, and is valued by."""
        return self.examples()

    def summarise(self, features: nn.Module) -> Summary:
        """The sums of `features` over `offered_rows()`, for a strategy that asks for them."""
        return summarise(features, self.offered_rows(), self.task)

    def show_alone(self, own: Vector, held: Vector) -> Vector:
        """The change to its standalone model `own` that the client shows, for a strategy that asks for it."""
        return self.update(own)

    def count_examples(self) -> int:
        """The size that the client reports with its update."""
        return len(self.examples())

    def mean_loss(self, model: Vector) -> float:
        """The loss of `model` over `examples()`, for a strategy that asks for it."""
        return self.trainer.mean_loss(model, self.examples(), self.loss)

    def fit(self, model: Vector, *, epochs: int | None = None) -> Vector:
        """`model` after local training on `examples()`, at this round's learning rate."""
        return self.descend(model, self.examples(), epochs)

    def descend(self, model: Vector, data: Examples, epochs: int | None = None) -> Vector:
        """`model` after passes over `data` with this client's loss and optimiser."""
        return self.keep(self.trainer.fit(self.start(model), data, self.loss, self.schedule(epochs), self.rng))

    def schedule(self, epochs: int | None = None) -> Schedule:
        """This round's local training."""
        config, pull = self.config, self.instructions.get("proximal-mu", 0.0)
        return Schedule(config.lr * config.decay(self.round), epochs or config.epochs, config.batch_size, pull)

    def start(self, model: Vector) -> Fitted:
        """`model`, with the optimiser's state as this client left it."""
        if hasattr(self, "_moments"):
            return Fitted(model, self._moments, self._steps)
        return Fitted(model, np.zeros((self.trainer.optimiser.moments, len(model)), dtype=np.float32), 0)

    def keep(self, fitted: Fitted) -> Vector:
        """The trained model. The optimiser's state, if it has any, is kept for the next `start`."""
        if len(fitted.moments):
            self._moments: Floats = fitted.moments
            self._steps: int = fitted.steps
        if self._trained is not None:
            self._trained[:] = [fitted.model.copy()]
        return fitted.model
