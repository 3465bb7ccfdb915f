"""All that differs between choosing a class, predicting a number and playing a game: the loss and the points."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from torch import Tensor, nn

from fedfair.config.run import RunConfig
from fedfair.data.dataset import Inputs, Labels, Schema
from fedfair.data.games import GAMES
from fedfair.training.playing import episode_returns, greedy
from fedfair.training.trainer import Trainer
from fedfair.vectors import Bools, Floats, Ints, Vector

_VECTOR_WIDTH = 16


class Task(ABC):
    """What a model is asked to do. Its score is the mean of its points, and higher is better."""

    metric: ClassVar[str]

    def __init__(self, schema: Schema, config: RunConfig) -> None:
        self.schema = schema
        self.config = config

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many numbers a network gives for one example."""

    @abstractmethod
    def loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        """The mean loss of a batch or, with the `reduction` "none", each example's."""

    @abstractmethod
    def points(self, answers: Floats, y: Labels) -> Floats | Bools:
        """What each answer earns."""

    def answers(self, trainer: Trainer, calibration: Inputs, model: Vector, x: Inputs) -> Floats:
        """What `model` makes of scored examples, one row each."""
        return trainer.logits(model, x, calibration)

    def decisions(self, answers: Floats) -> Ints | None:
        """The class that each answer chooses, where there are classes."""
        return None

    def weights(self, y: Labels, counted: Floats | None = None) -> Floats | None:
        """How much each scored example weighs, if not all alike, given how much each is `counted`."""
        return counted


class Classifying(Task):
    """One logit a class, cross-entropy, and a point for each right answer."""

    metric = "accuracy"

    @property
    def outputs(self) -> int:
        return len(self.schema.classes)

    def loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        if reduction == "none" and self.outputs < _VECTOR_WIDTH:  # a batch of clients: vectorise over its many rows
            return nn.functional.cross_entropy(outputs.T[None], y[None], reduction=reduction)[0]
        return nn.functional.cross_entropy(outputs, y, reduction=reduction)

    def points(self, answers: Floats, y: Labels) -> Bools:
        right: Bools = self.decisions(answers) == y
        return right

    def decisions(self, answers: Floats) -> Ints:
        chosen: Ints = answers.argmax(axis=1).astype(np.int16)
        return chosen


class Balancing(Classifying):
    """Classifying in which every class counts equally, however rare it is."""

    metric = "balanced-accuracy"

    def loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        # Not torch's weighted mean, which divides by each batch's weights, and so favours the common class.
        losses = super().loss(outputs, y, "none") * outputs.new_tensor(self.schema.class_weights)[y]
        return losses.mean() if reduction == "mean" else losses

    def weights(self, y: Labels, counted: Floats | None = None) -> Floats:
        counted = np.ones(len(y)) if counted is None else counted
        return np.divide(counted, np.bincount(y, counted)[y], out=np.zeros(len(y)), where=counted > 0)


class Regressing(Task):
    """One standardised number, squared error, and minus the relative error in the label's own units."""

    metric = "neg-mape"

    @property
    def outputs(self) -> int:
        return 1

    def loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        return nn.functional.mse_loss(outputs[:, 0], y, reduction=reduction)

    def points(self, answers: Floats, y: Labels) -> Floats:
        wide, spread = y.astype(np.float64), self.schema.label_spread
        errors: Floats = (answers[:, 0] - wide) * spread / (wide * spread + self.schema.label_mean)
        return -np.abs(errors)


class Playing(Task):
    """One value an action. A scored example is an episode's seed, and earns the return of greedy play."""

    metric = "return"

    @property
    def outputs(self) -> int:
        return GAMES[self.schema.game].actions

    def loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        """Huber's loss. A row of `y` holds an action, and the target for its value."""
        return nn.functional.huber_loss(outputs.gather(1, y[:, :1].long()), y[:, 1:], reduction=reduction)

    def answers(self, trainer: Trainer, calibration: Inputs, model: Vector, x: Inputs) -> Floats:
        assert self.config.rl is not None
        game = GAMES[self.schema.game]
        return episode_returns(game, greedy(game, trainer, model), x, self.config.rl.longest)

    def points(self, answers: Floats, y: Labels) -> Floats:
        return answers


def task_of(schema: Schema, config: RunConfig) -> Task:
    """The task that data with this schema sets."""
    if schema.class_weights:
        return Balancing(schema, config)
    return (Playing if schema.game else Classifying if schema.classes else Regressing)(schema, config)
