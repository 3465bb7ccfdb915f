"""The honest client, which is also the class that every other client extends."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from torch import Tensor, nn

from fedfair.config.base import Settings
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples, Schema
from fedfair.data.split import Shard
from fedfair.privacy.accounting import Budget
from fedfair.privacy.summaries import private_summary
from fedfair.privacy.training import descend_privately
from fedfair.randomness import generator
from fedfair.training.models.features import features_of, flat_state
from fedfair.training.summarising import summarise
from fedfair.training.tasks import Task
from fedfair.training.trainer import Fitted, Schedule, Trainer
from fedfair.valuation.summaries import Summary
from fedfair.vectors import Floats, Vector


@dataclass(frozen=True)
class Site:
    """Everything that one client is given, and that no round changes."""

    id: int
    kind: type[Client]
    shard: Shard
    schema: Schema
    trainer: Trainer
    config: RunConfig
    options: Settings
    task: Task
    features: nn.Module | None = None
    """The user's frozen network, if summaries are made with one."""
    budget: Budget | None = None
    """The noise on all that it sends, under `epsilon`."""
    secret: bytes = b""
    """In a deployment, the site's own entropy."""
    trusts_server: bool = True
    """Whether a summary may leave without noise."""

    def private_rng(self, purpose: str, round_: int = 0, *inputs: Vector) -> np.random.Generator:
        """Draws that the server cannot repeat. A request that comes again gets the same, and so reveals no more."""
        digest = sha256(self.secret + b"".join(sha256(each.tobytes()).digest() for each in inputs)).digest()
        return generator(self.config.seed + int.from_bytes(digest), f"private {purpose}", self.id, round_)

    def told_size(self, size: int) -> int:
        """`size`, as the server may learn it. Under `epsilon` that is the shard's size with noise, drawn once."""
        if self.budget is None:
            return size
        return max(1, round(self.shard.size + self.private_rng("count").normal(0, self.budget.size)))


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
        self._site = site
        self.instructions: dict[str, Any] = {}
        """What the strategy sent with this round's model."""
        self.companion: Vector | None = None
        """The second model that the strategy sent, if it did."""
        self._trained: list[Vector] | None = None

    def private_rng(self, model: Vector) -> np.random.Generator:
        """A generator for noise on this round's answer to `model`. In a deployment the server cannot repeat it."""
        return self._site.private_rng("noise", self.round, model)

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
        rows, budget = self.offered_rows(), self._site.budget
        if budget is None:
            return summarise(features, rows, self.task)
        rng = self._site.private_rng("summary", 0, flat_state(features))
        return private_summary(features_of(features, rows.x), self.task.targets(rows.y), budget.summary, rng)

    def show_alone(self, own: Vector, held: Vector) -> Vector:
        """The change to its standalone model `own` that the client shows, for a strategy that asks for it."""
        return self.update(own)

    def count_examples(self) -> int:
        """The size that the client reports with its update."""
        return self._site.told_size(len(self.examples()))

    def mean_loss(self, model: Vector) -> float:
        """The loss of `model` over `examples()`, for a strategy that asks for it."""
        return self.trainer.mean_loss(model, self.examples(), self.loss)

    def fit(self, model: Vector, *, epochs: int | None = None) -> Vector:
        """`model` after local training on `examples()`, at this round's learning rate."""
        return self.descend(model, self.examples(), epochs)

    def descend(self, model: Vector, data: Examples, epochs: int | None = None) -> Vector:
        """`model` after passes over `data` with this client's loss and optimiser."""
        if (budget := self._site.budget) is None:
            return self.keep(self.trainer.fit(self.start(model), data, self.loss, self.schedule(epochs), self.rng))
        lr, count = self.config.dp_sgd.lr * self.config.decay(self.round), self._site.told_size(len(data))
        rng = self._site.private_rng("training", self.round, model)
        return descend_privately(
            model, data, self.trainer, self.task, lr=lr, count=count, multiplier=budget.gradient, rng=rng
        )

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
