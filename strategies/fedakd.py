"""FedAKD (KDD 2025): asynchronous knowledge distillation. See docs/baselines.md."""

from dataclasses import replace

import numpy as np
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from fedfair import Add, Client, Decision, Examples, Round, Settings, Strategy
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Schema
from fedfair.training.trainer import Fitted
from fedfair.vectors import Floats, Vector

from .members import refuse_games


class Distilling(Client):
    """Its own model and its companion, the global model, teach each other."""

    @classmethod
    def check(cls, schema: Schema, config: RunConfig) -> None:
        refuse_games("fedakd", schema)

    def update(self, model: Vector) -> Vector:
        assert self.companion is not None
        rows = self.examples()
        return self.keep(self._taught(self.start(model), rows, self._logits(self.companion, rows), "beta")) - model

    def update_companion(self, trained: Vector) -> Vector:
        assert self.companion is not None
        logits = self._logits(trained, rows := self.examples())
        points = self.task.usual_points(logits, rows.y)
        right = np.flatnonzero(points if self.schema.classes else points >= np.median(points))  # the nearer half
        start = Fitted(self.companion, np.zeros_like(self.start(trained).moments), 0)
        return self._taught(start, rows[right], logits[right], "alpha").model - self.companion

    def _logits(self, model: Vector, rows: Examples) -> Floats:
        return self.trainer.logits(model, rows.x, rows.x)

    def _taught(self, start: Fitted, rows: Examples, logits: Floats, weight: str) -> Fitted:
        labels, teacher = self.trainer.on_device(rows.y), self.trainer.on_device(logits)

        def loss(network: nn.Module, x: Tensor, places: Tensor) -> Tensor:
            outputs = network(x)
            if self.schema.classes:  # the KL divergence, but for a constant
                apart = nn.functional.cross_entropy(outputs, teacher[places].softmax(dim=1))
            else:
                apart = nn.functional.mse_loss(outputs, teacher[places])
            return self.task.loss(outputs, labels[places]) + float(self.instructions[weight]) * apart

        return self.trainer.fit(start, replace(rows, y=np.arange(len(rows))), loss, self.schedule(), self.rng)


class FedAKD(Strategy):
    """Each client keeps a private model, which learns from the global one and teaches it where it is right."""

    class Options(Settings):
        alpha: NonNegativeFloat = 1.0
        """The weight of what the global model learns from a private one."""
        beta: NonNegativeFloat = 1.0
        """The weight of what a private model learns from the global one."""

    local_training = Distilling

    def setup(self) -> None:
        self.instructions = dict(self.options)
        self.companions = dict.fromkeys(range(self.clients), self.federation.initial)

    def decide(self, round_: Round) -> Decision:
        model, weights = self.companions[0].copy(), dict(zip(round_.clients, round_.weights, strict=True))
        for client, update in round_.companion_updates.items():
            model += weights[client] * update
        self.companions = dict.fromkeys(range(self.clients), model)
        return Decision(dict(zip(round_.clients, map(Add, round_.updates), strict=True)))
