"""The client of a game: DQN (Mnih et al., 2015). See docs/rl.md."""

from contextlib import closing
from typing import Any, cast

import numpy as np

from fedfair.config.run import RunConfig
from fedfair.data.corruption import levels
from fedfair.data.dataset import Examples, Inputs, Schema
from fedfair.errors import InputError
from fedfair.federation.client import Client, Site
from fedfair.rl.environments import ENVIRONMENTS
from fedfair.rl.episodes import Player, greedy
from fedfair.rl.replay import Replay
from fedfair.rl.settings import RL, own
from fedfair.vectors import Vector

_LONGEST_TURN = 128
"""The most steps between two bursts of training. A burst's targets are computed in one go."""
_LOSS_ROWS = 256


class DQN(Client):
    """Plays ε-greedily, and trains on steps drawn from its replay."""

    def __init__(self, site: Site, round_: int) -> None:
        super().__init__(site, round_)
        self.rl: RL = cast(Any, site.task).options
        self.game = ENVIRONMENTS[site.schema.game]
        # A client that stands for everyone plays all their steps, with all their memory and their mean quality.
        members = range(len(site.shard.parts)) or [site.id]
        self.steps_a_round = site.shard.size
        self.capacity = sum(own(self.rl.replay, member) for member in members)
        least = float(np.mean([own(self.rl.epsilon, member) for member in members]))
        self.epsilon = least + (1 - least) * max(0, 1 - round_ / (self.rl.exploring + 1))
        shares = [levels(site.config, member, round_) for member in members]
        self.noise = {kind: float(np.mean([each[kind] for each in shares])) for kind in shares[0]}

    @classmethod
    def check(cls, schema: Schema, config: RunConfig) -> None:
        if cls.examples is not Client.examples:
            raise InputError(
                f"The client {cls.__name__} changes the examples that it trains on, and {config.dataset} is a game, "
                "which has none. Use noise.labels for wrong rewards, or a client that changes its update."
            )

    def fit(self, model: Vector, *, epochs: int | None = None) -> Vector:
        """`model` after a round of play, with a burst of training after every turn."""
        rl, steps = self.rl, self.steps_a_round
        replay = self._recall(model, room=2 * steps)
        with closing(Player(self.game, self.rng)) as player:
            for start in range(0, steps, rl.target_every):
                target, stop = model, min(steps, start + rl.target_every)
                for played in range(start, stop, _LONGEST_TURN):
                    turn = min(_LONGEST_TURN, stop - played)
                    replay.add(self._noted(player.play(turn, greedy(self.game, self.trainer, model), self.epsilon)))
                    if batches := -(-(played + turn) // rl.train_every) + (-played // rl.train_every):
                        model = self.descend(
                            model, self._drawn(replay, batches * self.config.batch_size, target), epochs
                        )
        self._replay: Inputs = replay.entries
        return model

    def count_examples(self) -> int:
        return self.steps_a_round

    def mean_loss(self, model: Vector) -> float:
        return self.trainer.mean_loss(model, self._drawn(self._recall(model), _LOSS_ROWS, model), self.loss)

    def _recall(self, model: Vector, room: int = 0) -> Replay:
        if not hasattr(self, "_replay"):
            with closing(Player(self.game, self.rng)) as player:
                self._replay = self._noted(player.play(self.rl.warm_up, greedy(self.game, self.trainer, model), 1))
        return Replay(self._replay, self.capacity, room, self.game.stack)

    def _noted(self, entries: Inputs) -> Inputs:
        """Steps as this client remembers them: with clipped rewards, and its share of each kind of noise."""
        rng, frames, rewards = self.rng, entries["frame"], entries["reward"]
        wrong, blurred, patchy = (rng.random(len(entries)) < self.noise[k] for k in ("labels", "features", "missing"))
        rewards[:] = np.where(wrong, rng.integers(-1, 2, len(entries)), np.sign(rewards)) * self.game.reward_scale
        noisy = frames[blurred] + rng.normal(0, self.game.noise, frames[blurred].shape) * self.game.unit
        frames[blurred] = noisy.round().clip(0, 255) if frames.dtype == np.uint8 else noisy
        frames[patchy] *= rng.random(frames[patchy].shape) < 0.5
        return entries

    def _drawn(self, replay: Replay, count: int, target: Vector) -> Examples:
        """States from the replay, each labelled with its action and the value that the target network gives that."""
        drawn = replay.draw(count, self.rl.lookahead, self.rl.discount, self.rng)
        later = self.trainer.logits(target, self.game.inputs(drawn.later_states)).max(axis=1)
        labels = np.column_stack([drawn.actions, drawn.rewards + drawn.weights * later]).astype(np.float32)
        return Examples(self.game.inputs(drawn.states), labels, np.full(count, -1))
