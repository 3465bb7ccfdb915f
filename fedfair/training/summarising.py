"""Summaries of rows on fixed features, and the validation rows that their models are judged on."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cached_property, partial

import numpy as np
from torch import nn

from fedfair.data.dataset import Examples, Inputs
from fedfair.privacy.accounting import budget_of
from fedfair.privacy.summaries import private_axes, private_summary
from fedfair.randomness import generator
from fedfair.training.models.features import feature_map, features_of, flat_state, mirror_order, projected
from fedfair.training.retraining import Pool
from fedfair.training.tasks import Task
from fedfair.training.trainer import Trainer
from fedfair.valuation.summaries import WIDTH, Summary, SummaryGame, principal_axes, with_ones
from fedfair.vectors import Bools, Floats, Ints, Vector

_CHUNK = 1_024


def summarise(network: nn.Module, rows: Examples, task: Task, axes: Floats | None = None) -> Summary:
    """The sums over `rows` of the network's features, or of those along `axes`."""
    total = None
    for first in range(0, max(1, len(rows)), _CHUNK):
        chunk = rows[first : first + _CHUNK]
        features = features_of(network, chunk.x)
        part = Summary.of(features if axes is None else with_ones(features) @ axes[:, :-1], task.targets(chunk.y))
        total = part if total is None else Summary(*map(np.ndarray.__iadd__, total, part, strict=True))
    assert total is not None
    return total


class FeatureSpace:
    """One feature map for everyone, fixed from validation rows, and those rows' features."""

    def __init__(self, validation: Examples, task: Task, trainer: Trainer, threads: Executor, *, is_wide: bool) -> None:
        self.task, self.y, self._threads = task, validation.y, threads
        self.network = feature_map(validation.x, task.config, task.schema, convolves=trainer.convolves, is_wide=is_wide)
        if task.config.epsilon:
            self.network = projected(self.network, private_axes(self.features_of(validation.x)[:, :-1], task.config))
        self.network.to(trainer.device)
        self.features = self.features_of(validation.x)
        """With the constant one."""
        self.own_models: dict[bytes, Floats] = {}
        """By the digest of a summary: its model, which a strategy and its baseline both need."""

    def features_of(self, x: Inputs) -> Floats:
        """The features of any rows, with the constant one."""
        chunks = np.split(x, range(_CHUNK // 4, len(x), _CHUNK // 4))
        return np.concatenate(list(map(with_ones, self._threads.map(partial(features_of, self.network), chunks))))

    @cached_property
    def state(self) -> Vector:
        """What a client needs to make the same features."""
        return flat_state(self.network)

    @cached_property
    def axes(self) -> Floats:
        """The matrix to the few features that games are played on."""
        return principal_axes(self.features[:, :-1], 2 * WIDTH if self.task.schema.vocabulary else WIDTH)

    @cached_property
    def reduced(self) -> Floats:
        """The validation rows along `axes`."""
        return np.asarray(self.features @ self.axes)

    @cached_property
    def chance(self) -> float:
        """The score of the best constant answer."""
        return self.task.chance(self.y)[0]

    @cached_property
    def error(self) -> float:
        """About the standard error of a score."""
        return self.task.chance(self.y)[1]

    def score(self, answers: Floats) -> float:
        """The task's score for answers to the validation rows."""
        return self.task.score(answers, self.y)

    def with_mirror_images(self, summary: Summary) -> Summary:
        """`summary` with each image's mirror image too, where that is as true. It costs a member nothing."""
        if (order := self._mirror) is None:
            return summary
        return Summary(summary.gram + summary.gram[np.ix_(order, order)], summary.moments + summary.moments[order])

    @cached_property
    def _mirror(self) -> Ints | None:
        """None unless a model of half the validation rows does as well on the other half's mirror images."""
        if self.task.config.epsilon or (order := mirror_order(self.network)) is None:
            return None
        order, half = np.append(order, len(order)), len(self.y) // 2
        weights = self.task.fit_summary(Summary.of(self.reduced[:half, :-1], self.task.targets(self.y[:half])), WIDTH)
        plain, mirrored = (
            self.task.score(features @ (self.axes @ weights), self.y[half:])
            for features in (self.features[half:], self.features[half:, order])
        )
        return order if mirrored > plain - 5 * self.error else None

    def game(self, summaries: Sequence[Summary]) -> SummaryGame:
        """The game among summaries that lie along `axes`."""
        return SummaryGame(summaries, self.reduced, self.task.fit_summary)


class Summarising:
    """Coalitions' points, by a linear model on fixed features that stands in for the user's model."""

    at_once = 32

    def __init__(self, pool: Pool, threads: Executor) -> None:
        self.pool = pool
        space = FeatureSpace(pool.held_out, pool.task, pool.trainer, threads, is_wide=False)
        config, task, axes = pool.task.config, pool.task, space.axes  # found here, or each thread would find them

        def reduced(member: int, rows: Examples) -> Summary:
            if not config.epsilon:
                return summarise(space.network, rows, task, axes)
            noise = budget_of(config, member, models=0, has_summary=True).summary
            rng = generator(config.seed, "private summary", member)
            return private_summary(features_of(space.network, rows.x), task.targets(rows.y), noise, rng).along(axes)

        self._game = space.game(list(threads.map(reduced, range(len(pool.members)), pool.members)))

    def points(self, coalitions: Bools) -> Floats:
        """Coalitions × held-out rows."""
        return self.pool.points(self._game.answers(coalitions))
