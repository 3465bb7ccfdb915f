"""A DQN client's memory. Each frame is kept once, in the game's own type, and states are stacked when drawn."""

from dataclasses import dataclass

import numpy as np

from fedfair.data.dataset import Inputs
from fedfair.vectors import Floats, Ints


@dataclass(frozen=True)
class Transitions:
    """Drawn steps. The target of each is reward + weight · (the value of the later state)."""

    states: Inputs
    actions: Ints
    rewards: Floats
    """The discounted sum of the rewards on the way."""
    later_states: Inputs
    weights: Floats
    """The discount over the way; 0 where the game ended."""


class Replay:
    """The latest entries of a `Player`, in order, with room for a round's more so that none is moved in it."""

    def __init__(self, entries: Inputs, capacity: int, room: int, stack: int) -> None:
        self._log = np.empty(len(entries) + room, entries.dtype)
        self._filled = 0
        self._kept = capacity + stack  # the oldest serve only as the earlier frames of a state
        self._stack = stack
        self.add(entries)

    @property
    def entries(self) -> Inputs:
        """All that is remembered."""
        return self._log[max(0, self._filled - self._kept) : self._filled]

    def add(self, entries: Inputs) -> None:
        self._log[self._filled : self._filled + len(entries)] = entries
        self._filled += len(entries)

    def draw(self, count: int, lookahead: int, discount: float, rng: np.random.Generator) -> Transitions:
        """Steps drawn evenly, each followed for `lookahead` steps or as far as its episode is remembered."""
        entries = self.entries
        ages, places = entries["age"], np.arange(len(entries))
        is_last = np.append(ages[1:] == 0, True)
        whole = places >= np.minimum(ages, self._stack - 1)
        starts = rng.choice(places[whole & ~is_last], count)
        lasts = places[is_last]
        ends = lasts[lasts.searchsorted(starts)]
        stops = np.minimum(starts + lookahead, ends)
        way = starts[:, None] + np.arange(1, lookahead + 1)
        stop = stops[:, None]
        reached = np.minimum(way, stop)
        rewards = entries["reward"][reached] * (way <= stop)
        return Transitions(
            states=self._states(starts),
            actions=entries["action"][starts + 1],
            rewards=rewards @ discount ** np.arange(lookahead),
            later_states=self._states(stops),
            weights=discount ** (stops - starts) * ~entries["ended"][stops],
        )

    def _states(self, places: Ints) -> Inputs:
        """Frames from before an episode's start are blank, as the emulator gives them."""
        entries, back = self.entries, np.arange(self._stack)[::-1]
        earlier = np.maximum(places[:, None] - back, 0)
        frames: Inputs = entries["frame"][earlier]
        frames[back > entries["age"][places, None]] = 0
        return frames
