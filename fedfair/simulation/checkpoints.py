"""Saving a run between rounds, and taking it up again."""

from pathlib import Path
from time import perf_counter

import numpy as np

from fedfair.config.base import Settings
from fedfair.errors import blaming
from fedfair.federation.round import Federation
from fedfair.federation.server import Server
from fedfair.federation.state import Bytes, NamedState
from fedfair.flower.grid import LocalGrid
from fedfair.npy import reading_npz
from fedfair.storage.files import writing

_WORK_PER_SAVE = 30
"""A slow save makes the next one wait, so that saving takes about 3% of the time at most."""
_DAMAGED = "The checkpoint is damaged, or from an earlier fedfair. Restore it; or delete it to start that run again."


class Checkpoint:
    """The state of a server, its strategy and clients and its `records`, in one file that is replaced whole.

    A deployment's nodes keep their own state, and so there is no `grid`.
    """

    def __init__(self, path: Path, server: Server, grid: LocalGrid | None, **records: object) -> None:
        self._path = path
        self._grid = grid
        self._config = server.federation.config
        self._named = NamedState(
            {"strategy": server.strategy, "server": server, **records}, constant=(Settings, Federation)
        )
        self._began = perf_counter()
        self._due = self._began + self._config.checkpoint_every

    @property
    def seconds(self) -> float:
        """How long the run has taken, with the time before it was resumed."""
        return perf_counter() - self._began

    def restore(self) -> int:
        """Go back to the saved round, and return its number; 0 if none was saved."""
        if not self._path.exists():
            return 0
        with reading_npz(self._path, _DAMAGED) as stored:
            saved = self._named.restore(stored)
            if self._grid is not None:
                self._grid.restore(saved["nodes"])
        self._began -= saved["seconds"]
        return int(saved["round"])

    def after(self, number: int) -> None:
        """Save round `number`, if a save is due."""
        every, now = self._config.checkpoint_every, perf_counter()
        if every and (now >= self._due or (number == self._config.rounds and self._path.exists())):
            state = self._state(number)
            with writing(self._path, durable=True) as stream:
                np.savez(stream, allow_pickle=False, **state)
            wait = _WORK_PER_SAVE * (perf_counter() - now) if every >= 1 else 0  # under a second is meant literally
            self._due = perf_counter() + max(every, wait)
        elif every and number == 1:
            self._state(number)  # state that cannot be saved should stop a short trial too, not only a long run

    def _state(self, number: int) -> dict[str, Bytes]:
        with blaming("The strategy cannot be checkpointed (checkpoint_every=0 runs it without)"):
            return self._named.save(round=number, seconds=self.seconds, nodes=self._grid and self._grid.states())
