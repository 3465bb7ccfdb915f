"""The base of every strategy: a rule from a round's updates to values and rewards."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from fedfair.config.base import Settings
from fedfair.federation.client import Client
from fedfair.federation.round import Decision, Federation, Round
from fedfair.npy import frozen
from fedfair.randomness import generator
from fedfair.vectors import Vector


class Strategy(ABC):
    """A rule for a federation in which each client holds a model of its own.

    A client trains from the model that it holds, uploads the change and drops it. Only a reward alters that model.
    """

    class Options(Settings):
        """A subclass declares its settings here. They are set in the config's section of its name."""

    needs_losses: ClassVar[bool] = False
    """Whether clients must measure their loss before they train: see `Round.losses`."""
    needs_standalone: bool = False
    """Whether each client also trains a model alone, from the common start, and shows it: see `alone`."""
    needs_summaries: ClassVar[bool] = False
    """Whether each client's first reply holds a summary of its rows, where that is possible: see `Round.summaries`."""
    trains: ClassVar[bool] = True
    """If not, there is one round, clients send only summaries, and a model is a linear one on their features."""
    own_baseline: ClassVar[str] = ""
    """A strategy that is another way of working alone. Gains are then against the better of that and the usual."""
    local_training: ClassVar[type[Client]] = Client
    """The way in which the rule has its clients train. A client's own kind builds on it."""
    rewards_online: ClassVar[bool] = False
    """Whether rewards differ in when they come, and not in the end. Tables then judge the online scores."""
    pools_data: ClassVar[bool] = False
    """Whether client 0 is handed everyone's data, as only a simulation can do."""
    is_baseline: ClassVar[bool] = False
    """Whether there is no federation at all, and each client trains for itself."""

    def __init__(self, federation: Federation, options: Settings | None = None) -> None:
        self.federation = federation
        self.options: Any = self.Options() if options is None else options
        self.clients = len(federation.names)
        self.held = [frozen(federation.initial)] * self.clients
        """The model that each client holds. The server applies rewards to it."""
        self.alone = list(self.held)
        """Each client's standalone model, with this round's training in it, if the strategy `needs_standalone`."""
        self.companions: dict[int, Vector] = {}
        """By client: a second model to send it, such as a teacher. It gets that as its `companion`."""
        self.facts: dict[str, float | int | bool | None] = {}
        """Figures for summary.json."""
        self.notes: list[str] = []
        """Sentences for whoever reads the results."""
        self.instructions: dict[str, Any] = {}
        """Numbers or text that go to the clients with each model, as their `instructions`."""
        self.setup()

    def setup(self) -> None:  # noqa: B027
        """Hook: set the first state. Raise `InputError` here if the rule cannot serve this federation."""

    def select(self, number: int) -> Iterable[int]:
        """Hook: return the ids of the clients that train in round `number`, counted from 1."""
        return range(self.clients)

    @abstractmethod
    def decide(self, round_: Round) -> Decision:
        """The rule: take a round's updates, and return each client's value and reward."""

    def rng(self, purpose: str, number: int = 0) -> np.random.Generator:
        """Return the generator for the draws called `purpose` in round `number`."""
        return generator(self.federation.config.seed, f"server {purpose}", round_=number)
