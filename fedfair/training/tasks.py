"""Tasks: all that differs between choosing a class, predicting a number and playing a game."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np
from scipy.special import softmax
from torch import Tensor, nn

from fedfair import plugins
from fedfair.config.base import Settings
from fedfair.config.run import RunConfig
from fedfair.data.checks import fitted_to_rows
from fedfair.data.dataset import Dataset, Inputs, Labels, Schema
from fedfair.data.split import Split, split
from fedfair.errors import blaming
from fedfair.training.measures import Measure, pseudo_values
from fedfair.training.trainer import Trainer
from fedfair.valuation.summaries import Summary, discriminant, ridge
from fedfair.vectors import Bools, Floats, Ints, Vector

_VECTOR_WIDTH = 16


class Task(ABC):
    """What a model is asked to do. Its score is the mean of its points, and higher is better."""

    class Options(Settings):
        """A task's own settings, in the config's section of its name."""

    usual_metric: str

    def __init__(self, schema: Schema, config: RunConfig) -> None:
        self.schema = schema
        self.config = config
        self.measure: Measure | None = plugins.bound("score", config.score, config.options) if config.score else None
        """The score that the config asks for in place of the task's own."""

    @property
    def metric(self) -> str:
        """The score's name."""
        return plugins.short_name(self.config.score) or self.usual_metric

    @classmethod
    def complete(cls, config: RunConfig, dataset: Dataset, usual: Mapping[str, Any]) -> RunConfig:
        """`config` with its defaults filled in. Raises `InputError` if the data cannot serve it."""
        return fitted_to_rows(config, dataset, usual)

    @classmethod
    def client_class(cls, kind: type[Any]) -> type[Any]:
        """A kind of client, made fit to train on this task."""
        return kind

    def divide(self, dataset: Dataset, fold: int) -> Split:
        """Deal the data set to the clients, the server and the scorer."""
        return split(dataset, self.config, fold)

    def check_network(self, trainer: Trainer) -> None:  # noqa: B027
        """Raise `InputError` if the network cannot serve this task."""

    def memory(self) -> dict[str, int]:
        """The bytes that the task needs beside models and data, by what they are for."""
        return {}

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many numbers a network gives for one example."""

    @abstractmethod
    def loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        """The mean loss of a batch or, with the `reduction` "none", each example's."""

    @abstractmethod
    def usual_points(self, answers: Floats, y: Labels) -> Floats | Bools:
        """What each answer earns under the task's own score."""

    def points(self, answers: Floats, y: Labels) -> Floats | Bools:
        """What each answer earns."""
        if self.measure is None:
            return self.usual_points(answers, y)
        with blaming(f"The score {self.metric} failed"):
            return pseudo_values(self.measure, self.labels(y), self.predictions(answers))

    def score(self, answers: Floats, y: Labels) -> float:
        """The mean of their points."""
        if self.measure is None:
            return float(np.average(self.usual_points(answers, y), weights=self.weights(y)))
        with blaming(f"The score {self.metric} failed"):
            return float(np.nan_to_num(self.measure(self.labels(y), self.predictions(answers))))

    def predictions(self, answers: Floats) -> Floats:
        """What answers mean to a user: each class's probability, or the number in the label's units."""
        return answers

    def labels(self, y: Labels) -> Labels:
        """Class codes, or numbers in the label's units."""
        return y

    def answers(self, trainer: Trainer, calibration: Inputs, model: Vector, x: Inputs) -> Floats:
        """What `model` makes of scored examples, one row each."""
        return trainer.logits(model, x, calibration)

    def targets(self, y: Labels) -> Floats:
        """What a ridge model is fitted to, one row an example: a column for each class, or the number."""
        classes = len(self.schema.classes)
        return np.eye(classes, dtype=np.float32)[y] if classes else y[:, None]

    def fit_summary(self, summary: Summary, penalty: float, priors: Floats | None = None) -> Floats:
        """The linear model, features × outputs, of the summarised rows."""
        if not self.schema.classes:
            return ridge(summary, penalty)
        return discriminant(summary, penalty, np.ones(self.outputs) if self.schema.class_weights else priors)

    def constant_answers(self, y: Labels, weights: Floats | None) -> Floats | None:
        """The answers of the best model that ignores its input, if there is such a thing."""
        return None

    def chance(self, y: Labels) -> tuple[float, float]:
        """That model's score on rows with these labels, and its standard error."""
        weights = self.weights(y)
        if (answers := self.constant_answers(y, weights)) is None:
            return nan, nan
        points = self.points(answers, y).astype(np.float64)
        shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        score = float(shares @ points)
        return score, float(np.sqrt((shares @ (points - score) ** 2) * (shares @ shares)))

    def decisions(self, answers: Floats) -> Ints | None:
        """The class that each answer chooses, where there are classes."""
        return None

    def weights(self, y: Labels, counted: Floats | None = None) -> Floats | None:
        """How much each scored example weighs, if not all alike, given how much each is `counted`."""
        return counted


class Classification(Task):
    """One logit a class, cross-entropy, and a point for each right answer. Classes may be weighed equally."""

    def __init__(self, schema: Schema, config: RunConfig) -> None:
        super().__init__(schema, config)
        self.usual_metric = "balanced-accuracy" if schema.class_weights else "accuracy"

    @property
    def outputs(self) -> int:
        return len(self.schema.classes)

    def loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        if not self.schema.class_weights:
            return self._cross_entropy(outputs, y, reduction)
        # Not torch's weighted mean, which divides by each batch's weights, and so favours the common class.
        losses = self._cross_entropy(outputs, y, "none") * outputs.new_tensor(self.schema.class_weights)[y]
        return losses.mean() if reduction == "mean" else losses

    def weights(self, y: Labels, counted: Floats | None = None) -> Floats | None:
        if not self.schema.class_weights or self.measure:
            return counted
        counted = np.ones(len(y)) if counted is None else counted
        return np.divide(counted, np.bincount(y, counted)[y], out=np.zeros(len(y)), where=counted > 0)

    def _cross_entropy(self, outputs: Tensor, y: Tensor, reduction: str) -> Tensor:
        if reduction == "none" and self.outputs < _VECTOR_WIDTH:  # a batch of clients: vectorise over its many rows
            return nn.functional.cross_entropy(outputs.T[None], y[None], reduction=reduction)[0]
        return nn.functional.cross_entropy(outputs, y, reduction=reduction)

    def predictions(self, answers: Floats) -> Floats:
        # Weighing a class in training adds the weight's logarithm to its logit. F1 is of the model's own decisions.
        is_weighed = self.schema.class_weights and self.config.score != "macro-f1"
        probabilities: Floats = softmax(answers - np.log(self.schema.class_weights if is_weighed else [1.0]), axis=1)
        return probabilities

    def usual_points(self, answers: Floats, y: Labels) -> Bools:
        right: Bools = self.decisions(answers) == y
        return right

    def constant_answers(self, y: Labels, weights: Floats | None) -> Floats:
        return np.broadcast_to(np.log(np.bincount(y, weights, self.outputs) + 1e-9), (len(y), self.outputs))

    def decisions(self, answers: Floats) -> Ints:
        chosen: Ints = answers.argmax(axis=1).astype(np.int16)
        return chosen


class Regression(Task):
    """One standardised number, squared error, and R²."""

    usual_metric = "r2"

    @property
    def outputs(self) -> int:
        return 1

    def loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        return nn.functional.mse_loss(outputs[:, 0], y, reduction=reduction)

    def constant_answers(self, y: Labels, weights: Floats | None) -> Floats:
        return np.full((len(y), 1), y.mean())

    def predictions(self, answers: Floats) -> Floats:
        return self.labels(answers[:, 0])

    def labels(self, y: Labels) -> Labels:
        return self.schema.label_mean + self.schema.label_spread * y.astype(np.float64)

    def usual_points(self, answers: Floats, y: Labels) -> Floats:
        points: Floats = 1 - np.square(answers[:, 0] - y, dtype=np.float64) / (y.var() or 1)
        return points


class Forecast(Regression):
    """Scored by minus the relative error, in the label's own units."""

    usual_metric = "neg-mape"

    def constant_answers(self, y: Labels, weights: Floats | None) -> Floats:
        return np.full((len(y), 1), np.median(y))

    def usual_points(self, answers: Floats, y: Labels) -> Floats:
        errors: Floats = self.predictions(answers) / self.labels(y) - 1
        return -np.abs(errors)


def task_class(schema: Schema) -> type[Task]:
    """The task that `schema` states."""
    kind: type[Task] = plugins.load("task", schema.task)
    return kind
