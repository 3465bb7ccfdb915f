"""Playing a game, as a task."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor, nn

from fedfair.config.run import RunConfig
from fedfair.data.checks import check_one_each
from fedfair.data.corruption import mean_level
from fedfair.data.dataset import Dataset, Examples, Inputs, Labels, Schema
from fedfair.data.partitions import BY_SIZE, PARTITIONS, Deal
from fedfair.data.split import Shard, Split
from fedfair.errors import InputError
from fedfair.federation.client import Client
from fedfair.randomness import generator
from fedfair.rl.dqn import DQN
from fedfair.rl.environments import ENVIRONMENTS, SEEDS
from fedfair.rl.episodes import episode_returns, greedy
from fedfair.rl.settings import RL
from fedfair.training.tasks import Task
from fedfair.training.trainer import Trainer
from fedfair.vectors import Floats, Vector

_MOST_STEPS = 10_000_000


class Reinforcement(Task):
    """One value an action. A scored example is an episode's seed, and earns the return of greedy play."""

    Options = RL  # type: ignore[assignment]
    usual_metric = "return"

    def __init__(self, schema: Schema, config: RunConfig) -> None:
        super().__init__(schema, config)
        self.options = RL.parse(config.options.get(schema.task, {}), schema.task)
        self.game = ENVIRONMENTS[schema.game]
        check_one_each(schema.task, self.options, config.clients, "numbers")
        if (steps := self.options.steps * config.clients) > _MOST_STEPS:
            raise InputError(
                f"A round would have {steps:,} steps, and may have {_MOST_STEPS:,}. Lower rl.steps or --clients."
            )

    @classmethod
    def complete(cls, config: RunConfig, dataset: Dataset, usual: Mapping[str, Any]) -> RunConfig:
        config = config.with_defaults(usual)
        for given, fault in (
            (config.partition not in BY_SIZE, f"deal by {config.partition}. Use the partition {' or '.join(BY_SIZE)}"),
            (config.examples, "count. Leave out --examples, and set rl.steps"),
            (config.stream.slices, "cut into slices: play is a stream already. Leave out stream.slices"),
            (config.folds > 1, "hold out. Leave out folds"),
            (config.pool_share, "acquire. Leave out pool_share and acquiring clients"),
        ):
            if given:
                raise InputError(f"{config.dataset} is a game, and has no rows to {fault}.")
        return config

    @classmethod
    def client_class(cls, kind: type[Any]) -> type[Any]:
        """`kind`, with DQN in the place of the honest client's training."""
        if issubclass(kind, DQN):
            return kind
        return DQN if kind is Client else type(kind.__name__, (kind, DQN), {})

    def divide(self, dataset: Dataset, fold: int) -> Split:
        config, episodes = self.config, self.options.episodes
        total, rng = self.options.steps * config.clients, generator(config.seed, "partition")
        parts = PARTITIONS[config.partition](Deal(np.empty(0, np.int64), config.clients, total, config.alpha, rng))
        seeds = generator(config.seed, "episodes").integers(SEEDS // 2) + np.arange(2 * episodes)
        test, validation = _unlabelled(seeds[:episodes]), _unlabelled(seeds[episodes:])
        return Split(
            schema=dataset.schema,
            kind=dataset.kind,
            shards=[Shard(str(client), len(part), mean_level(config, client)) for client, part in enumerate(parts)],
            validation=validation,
            scored=test if config.score_on == "test" else validation,
            inputs=dataset.fit_encoding(seeds[:0]).description,
        )

    def check_network(self, trainer: Trainer) -> None:
        if trainer.has_statistics:
            raise InputError(
                "A game has no rows to measure running statistics on. Use LayerNorm in place of BatchNorm."
            )

    def memory(self) -> dict[str, int]:
        rl = self.options
        steps = min(rl.warm_up + rl.steps * self.config.rounds, int(np.max(rl.replay)))
        return {"the replays": self.game.frame_bytes * steps * (self.config.clients + 4)}

    @property
    def outputs(self) -> int:
        return self.game.actions

    def loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        """Huber's loss. A row of `y` holds an action, and the target for its value."""
        return nn.functional.huber_loss(outputs.gather(1, y[:, :1].long()), y[:, 1:], reduction=reduction)

    def answers(self, trainer: Trainer, calibration: Inputs, model: Vector, x: Inputs) -> Floats:
        return episode_returns(self.game, greedy(self.game, trainer, model), x, self.options.longest)

    def usual_points(self, answers: Floats, y: Labels) -> Floats:
        return answers


def _unlabelled(x: Inputs) -> Examples:
    return Examples(x, np.zeros(len(x), np.float32), np.full(len(x), -1, np.int8))
