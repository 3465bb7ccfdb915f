"""The settings of reinforcement learning: the section [rl]."""

from typing import Annotated, Any

from pydantic import Field

from fedfair.config.base import Settings

Chance = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=10_000_000)]

_ATARI = {  # the ICML'23 authors' settings
    "steps": 2_000, "warm_up": 10_000, "replay": 100_000, "epsilon": 0.1, "exploring": 85,
    "train_every": 2, "target_every": 2_000, "lookahead": 1, "episodes": 5, "longest": 27_000,
}  # fmt: skip


class RL(Settings):
    """How DQN clients play and learn. A game's recipe sets these; the defaults here are CartPole's."""

    steps: Count = 500
    """The steps that a client plays in a round; under the pow partition, the mean over clients."""
    warm_up: Count = 500
    """The random steps that fill a client's replay before its first round."""
    replay: Count | tuple[Count, ...] = 10_000
    """The latest steps that a client remembers; or one number a client."""
    epsilon: Chance | tuple[Chance, ...] = 0.1
    """ε, the chance of a random action once exploring is over; or one number a client."""
    exploring: int = Field(default=5, ge=0)
    """The rounds over which ε falls evenly from 1."""
    train_every: Count = 8
    """The steps played for each batch trained on."""
    target_every: Count = 125
    """The steps between copies of the model to the target network. A round begins with one."""
    lookahead: int = Field(default=5, ge=1, le=100)
    """The real rewards in a target, before the target network's estimate takes over."""
    discount: Chance = 0.99
    """γ, the worth of a reward one step later."""
    episodes: int = Field(default=20, ge=1, le=1_000)
    """The greedy episodes whose mean return is a score."""
    longest: Count = 500
    """The steps after which a scored episode is cut."""

    @classmethod
    def defaults_for(cls, kind: str, model: str) -> dict[str, Any]:
        return _ATARI if kind == "frames" else {}


def own[Value](setting: Value | tuple[Value, ...], client: int) -> Value:
    """A client's entry of a setting that is one number for all, or one each."""
    return setting[client] if isinstance(setting, tuple) else setting
