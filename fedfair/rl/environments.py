"""The named games, played through Gymnasium. Their clients hold no rows: they gather experience as they go."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fedfair.config.recipes import DataKind
from fedfair.data.dataset import Dataset, Encoding, Inputs, Schema
from fedfair.errors import InputError
from fedfair.vectors import Floats

if TYPE_CHECKING:
    from gymnasium.vector import VectorEnv

SEEDS = 2**30
"""Episode seeds lie below this, as the Atari emulator's are 32-bit."""


@dataclass(frozen=True, kw_only=True)
class Environment:
    """A Gymnasium environment whose state is a row of numbers."""

    kind: ClassVar[DataKind] = "control"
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

    def open(self, count: int) -> VectorEnv[Any, Any, Any]:
        """`count` copies, stepped together. The step after an episode's last one starts the next."""
        import gymnasium

        # Gymnasium's own vectorised physics pays off only for several copies.
        return gymnasium.make_vec(self.environment, count, "sync" if count == 1 else None)

    def inputs(self, states: Inputs) -> Floats:
        """States as a network takes them."""
        scaled: Floats = np.divide(states, self.unit, dtype=np.float32)
        return scaled.reshape(-1, *self.shape)


@dataclass(frozen=True, kw_only=True)
class Atari(Environment):
    """An Atari game, as the usual four grey 84×84 frames, each four frames of the console apart."""

    kind = "frames"
    packages = ("gymnasium", "ale_py")
    stack = 4
    frame_bytes = 84 * 84

    shape: tuple[int, ...] = (4, 84, 84)
    unit: float = 255.0
    noise: float = 50 / 255  # from the ICML'23 authors' code

    def open(self, count: int) -> VectorEnv[Any, Any, Any]:
        import ale_py
        import gymnasium

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        return gymnasium.make_vec(
            self.environment, count, num_threads=1, repeat_action_probability=0.0, reward_clipping=False
        )


ENVIRONMENTS = {
    "cartpole": Environment(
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


def _dataset(name: str) -> Callable[[], Dataset]:
    """The function that gives a game as a data set without rows."""
    game = ENVIRONMENTS[name]

    def read() -> Dataset:
        if not all(map(find_spec, game.packages)):
            raise InputError(f"{name} is a game, and games need the extra rl. Install it: pip install 'fedfair[rl]'.")
        inputs = {"shape": game.shape, "environment": game.environment, "actions": game.actions, "unit": game.unit}
        schema = Schema((), task="rl", game=name)
        return Dataset(game.kind, schema, np.empty(0), lambda _: Encoding(game.inputs, inputs))

    read.__doc__ = f"{game.description}; reinforcement learning, with the extra rl."
    return read


cartpole, breakout, pong, space_invaders = map(_dataset, ENVIRONMENTS)
