"""A coalition's model by retraining, and its points on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from fedfair.data.dataset import Examples
from fedfair.errors import RunError, blaming
from fedfair.randomness import generator
from fedfair.training.fast.batched import Turn, fit_together
from fedfair.training.fast.convex import LinearFits
from fedfair.training.tasks import Task
from fedfair.training.trainer import Fitted, Schedule, Trainer
from fedfair.vectors import Bools, Floats, Vector

_WIDEST_CONVEX = 1_000
_CONVEX_VALUES = 2**19
_BATCHED = 16
_BATCHED_VALUES = 2**26
_TRIAL_ROWS = 256
_CONVEX_SECONDS = 3e-7
"""For one row and one output of one coalition, over all the steps."""


@dataclass(frozen=True)
class Pool:
    """The members' rows, and the held-out rows that coalitions are scored on."""

    members: Sequence[Examples]
    held_out: Examples
    task: Task
    trainer: Trainer

    def points(self, answers: Floats) -> Floats:
        """Coalitions × held-out rows."""
        return np.array([self.task.points(each, self.held_out.y) for each in answers], np.float32)


class Retraining:
    """The user's model, trained from scratch on a coalition's pooled rows. A linear one is taken to its optimum."""

    def __init__(self, pool: Pool) -> None:
        self.pool, trainer = pool, pool.trainer
        self._rows = rows = Examples.join(pool.members)
        self._owners = np.arange(len(pool.members)).repeat([len(member) for member in pool.members])
        self.is_convex = trainer.is_linear and rows.x[0].size <= _WIDEST_CONVEX
        self.at_once = 1
        """How many coalitions are best asked about together."""
        if self.is_convex:
            self._fits = LinearFits(rows.x, rows.y, len(pool.task.schema.classes), trainer.device)
            self.at_once = int(np.clip(_CONVEX_VALUES // (len(rows) * (pool.task.outputs - 1 or 1)), 16, 256))
        elif pool.task.config.batch_clients and trainer.can_batch and trainer.optimiser.kind == "sgd":
            self.at_once = _BATCHED if _BATCHED * rows.x.size <= _BATCHED_VALUES else 1

    def points(self, coalitions: Bools) -> Floats:
        """Coalitions × held-out rows."""
        pool, chosen = self.pool, coalitions[:, self._owners]
        if self.is_convex:
            by_class = np.array(pool.task.schema.class_weights, np.float32)
            weights = chosen * (by_class[self._rows.y] if by_class.size else np.float32(1))
            return pool.points(self._fits.answers(weights, pool.held_out.x))
        pooled = [self._rows[np.flatnonzero(own)] for own in chosen]
        with blaming("A coalition's model could not be trained"):
            models = zip(self._trained(pooled), pooled, strict=True)
        return pool.points(
            np.array([pool.task.answers(pool.trainer, rows.x, m, pool.held_out.x) for m, rows in models])
        )

    def _trained(self, pooled: list[Examples]) -> list[Vector]:
        """As a client would train alone. All coalitions start alike and draw alike, so that only their rows differ."""
        trainer, task, config = self.pool.trainer, self.pool.task, self.pool.task.config
        start = Fitted(trainer.initial, np.zeros((trainer.optimiser.moments, len(trainer.initial)), np.float32), 0)
        turns = [Turn(start, rows, generator(config.seed, "retraining")) for rows in pooled]
        for number in range(1, config.rounds + 1):
            schedule = Schedule(config.lr * config.decay(number), config.epochs, config.batch_size)
            if len(turns) > 1:
                ends = fit_together(trainer, turns, task.loss, schedule)
            else:
                [(fitted, rows, rng)] = turns
                ends = [trainer.fit(fitted, rows, lambda network, x, y: task.loss(network(x), y), schedule, rng)]
            turns = [turn._replace(start=end) for turn, end in zip(turns, ends, strict=True)]
        if not all(np.isfinite(turn.start.model).all() for turn in turns):
            raise RunError("A coalition's model went to NaN or infinity. A lower --lr may help.")
        return [turn.start.model for turn in turns]


def retraining_seconds(pool: Pool, coalitions: Bools) -> float:
    """About how long one core needs for these coalitions. For a network, a little of the training is timed."""
    task, sizes = pool.task, np.array([len(member) for member in pool.members])
    if not sizes.any():
        return 0.0
    few = [member[: -(-len(member) * _TRIAL_ROWS // sizes.sum())] for member in pool.members]
    once = type(task)(task.schema, task.config.model_copy(update={"rounds": 1}))
    trial = Retraining(Pool(few, pool.held_out[:_TRIAL_ROWS], once, pool.trainer))
    if trial.is_convex:
        width = pool.held_out.x[0].size
        return float(len(coalitions) * sizes.sum() * (task.outputs - 1 or 1) * (1 + width / 100) * _CONVEX_SECONDS)
    batch, seconds = np.ones((trial.at_once, len(few)), dtype=bool), []
    for _ in range(2):  # the first pays for warming up
        began = perf_counter()
        trial.points(batch)
        seconds.append(perf_counter() - began)
    # Scoring a row costs about a third of training on it.
    done = len(batch) * (sum(map(len, few)) + len(trial.pool.held_out) / 3)
    return float(min(seconds) / done * (coalitions @ sizes * task.config.rounds + len(pool.held_out) / 3).sum())
