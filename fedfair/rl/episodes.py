"""Playing a game with a model: to gather experience, and to be scored."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import numpy as np
import torch

from fedfair.data.dataset import Inputs
from fedfair.rl.environments import SEEDS, Environment
from fedfair.training.trainer import Trainer
from fedfair.vectors import Floats, Ints, Vector

Policy = Callable[[Inputs], Ints]


def greedy(game: Environment, trainer: Trainer, model: Vector) -> Policy:
    """The action that `model` values most in each state. It holds until this thread's network is next loaded."""
    network = trainer.network(model)

    def policy(states: Inputs) -> Ints:
        with torch.inference_mode():
            values = network(torch.as_tensor(game.inputs(states), device=trainer.device))
        actions: Ints = values.cpu().numpy().argmax(axis=1)
        return actions

    return policy


def episode_returns(game: Environment, policy: Policy, seeds: Ints, longest: int) -> Floats:
    """The game's own score for one episode of each of the consecutive `seeds`."""
    returns, going = np.zeros(len(seeds)), np.ones(len(seeds), dtype=bool)
    with closing(game.open(len(seeds))) as copies:
        states, facts = copies.reset(seed=int(seeds[0]))
        lives = facts.get("lives")
        for _ in range(longest):
            actions = policy(states)
            if game.serve is not None:  # or a model that never serves would stand still to the last step
                actions[facts["lives"] < lives], lives = game.serve, facts["lives"]
            states, rewards, ended, cut, facts = copies.step(actions)
            returns += going * rewards
            going &= ~(ended | cut)
            if not going.any():
                break
    return returns


class Player:
    """One copy of a game, in which episode follows episode."""

    def __init__(self, game: Environment, rng: np.random.Generator) -> None:
        self._game = game
        self._rng = rng
        self._copy = game.open(1)
        self._state, _ = self._copy.reset(seed=int(rng.integers(SEEDS)))
        self._age = 0
        frame = self._frame()
        self.entry_type = np.dtype(
            [("frame", frame.dtype, frame.shape), ("age", "i4"), ("action", "i2"), ("reward", "f4"), ("ended", "?")]
        )
        """A state's newest frame, its step in the episode, and the action and reward that led there."""

    def play(self, steps: int, policy: Policy, epsilon: float) -> Inputs:
        """The entries of `steps` further ε-greedy steps, with one more for the start of each episode."""
        actions = self._rng.integers(self._game.actions, size=(steps, 1))
        return np.array(list(self._entries(actions, self._rng.random(steps) < epsilon, policy)), self.entry_type)

    def close(self) -> None:
        self._copy.close()

    def _entries(self, random_actions: Ints, explores: Inputs, policy: Policy) -> Iterator[tuple[Any, ...]]:
        for random_action, exploring in zip(random_actions, explores, strict=True):
            if not self._age:
                yield self._frame(), 0, 0, 0.0, False
            action = random_action if exploring else policy(self._state)
            self._state, [reward], [ended], [cut], _ = self._copy.step(action)
            self._age += 1
            yield self._frame(), self._age, action[0], reward, ended
            if ended or cut:
                self._state, self._age = self._copy.step(action)[0], 0

    def _frame(self) -> Inputs:
        frame: Inputs = self._state[0, -1] if self._game.stack > 1 else self._state[0]
        return frame.copy()
