"""The named games, played through Gymnasium. Their clients hold no rows: they gather experience as they go."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fedfair.config.recipes import Kind
from fedfair.config.run import RunConfig
from fedfair.data.corruption import mean_level
from fedfair.data.dataset import Dataset, Encoding, Examples, Inputs, Schema
from fedfair.data.partitions import PARTITIONS, Deal
from fedfair.data.split import Shard, Split
from fedfair.errors import InputError
from fedfair.randomness import generator
from fedfair.vectors import Floats

if TYPE_CHECKING:
    from gymnasium.vector import VectorEnv

SEEDS = 2**30
"""Episode seeds lie below this, as the Atari emulator's are 32-bit."""


@dataclass(frozen=True, kw_only=True)
class Game:
    """A Gymnasium environment whose state is a row of numbers."""

    kind: ClassVar[Kind] = "control"
    packages: ClassVar[tuple[str, ...]] = ("gymnasium",)
    stack: ClassVar[int] = 1
    """How many of the latest frames make a state."""
    frame_bytes: ClassVar[int] = 32
    """About what a replay needs for one step."""

    environment: str
    description: str
    actions: int
    shape: tuple[int, ...]
    unit: float | tuple[float, ...]
    """What a state is divided by, for the network."""
    noise: float
    """The deviation of state noise, in those units."""
    reward_scale: float = 1.0
    """The factor on rewards in training, which keeps a network's outputs near 1."""
    serve: int | None = None
    """The action without which play stands still after a lost life."""

    def open(self, count: int) -> "VectorEnv[Any, Any, Any]":
        """`count` copies, stepped together. The step after an episode's last one starts the next."""
        import gymnasium

        # Gymnasium's own vectorised physics pays off only for several copies.
        return gymnasium.make_vec(self.environment, count, "sync" if count == 1 else None)

    def inputs(self, states: Inputs) -> Floats:
        """States as a network takes them."""
        scaled: Floats = np.divide(states, self.unit, dtype=np.float32)
        return scaled.reshape(-1, *self.shape)


@dataclass(frozen=True, kw_only=True)
class Atari(Game):
    """An Atari game, as the usual four grey 84×84 frames, each four frames of the console apart."""

    kind = "frames"
    packages = ("gymnasium", "ale_py")
    stack = 4
    frame_bytes = 84 * 84

    shape: tuple[int, ...] = (4, 84, 84)
    unit: float = 255.0
    noise: float = 50 / 255  # from the ICML'23 authors' code

    def open(self, count: int) -> "VectorEnv[Any, Any, Any]":
        import ale_py
        import gymnasium

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        return gymnasium.make_vec(
            self.environment, count, num_threads=1, repeat_action_probability=0.0, reward_clipping=False
        )


GAMES = {
    "cartpole": Game(
        environment="CartPole-v1",
        description="Balance a pole on a cart for up to 500 steps",
        actions=2,
        shape=(4,),
        unit=(1.0, 1.0, 0.1, 1.0),
        noise=1.2,
        reward_scale=0.05,
    ),
    "breakout": Atari(environment="ALE/Breakout-v5", description="Atari Breakout", actions=4, serve=1),
    "pong": Atari(environment="ALE/Pong-v5", description="Atari Pong", actions=6),
    "space-invaders": Atari(environment="ALE/SpaceInvaders-v5", description="Atari Space Invaders", actions=6),
}
NAMED = {name: f"{game.description}; reinforcement learning, with the extra rl." for name, game in GAMES.items()}


def read(name: str, _folder: Path) -> Dataset:
    """A game, as a data set without rows."""
    game = GAMES[name]
    if not all(map(find_spec, game.packages)):
        raise InputError(f"{name} is a game, and games need the extra rl. Install it: pip install 'fedfair[rl]'.")
    description = {"shape": game.shape, "environment": game.environment, "actions": game.actions, "unit": game.unit}
    return Dataset(game.kind, Schema((), game=name), np.empty(0), lambda _: Encoding(game.inputs, description))


def split_game(dataset: Dataset, config: RunConfig) -> Split:
    """A shard has one blank row for each step of a round, and a scored row is the seed of an episode."""
    assert config.rl is not None
    total, episodes = config.rl.steps * config.clients, config.rl.episodes
    deal = Deal(np.empty(0, np.int64), config.clients, total, config.alpha, generator(config.seed, "partition"))
    steps = [_rows(np.empty((len(part), 0), np.float32)) for part in PARTITIONS[config.partition](deal)]
    shards = [Shard(str(client), own, own[:0], mean_level(config, client)) for client, own in enumerate(steps)]
    seeds = generator(config.seed, "episodes").integers(SEEDS // 2) + np.arange(2 * episodes)
    test, validation = _rows(seeds[:episodes]), _rows(seeds[episodes:])
    scored = test if config.score_on == "test" else validation
    inputs = dataset.fit_encoding(seeds[:0]).description
    return Split(dataset.schema, shards, steps, validation, scored, None, inputs, (), dataset.kind)


def _rows(x: Inputs) -> Examples:
    return Examples(x, np.zeros(len(x), np.float32), np.full(len(x), -1, np.int8))
