"""Further processes for a comparison whose runs are so small that Python's lock leaves cores idle.

A helper trains into the same folders, by the same `Runner`. Whatever it leaves unfinished is done here afterwards, so
a failure is told as it would be without helpers.
"""

import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from subprocess import PIPE, Popen
from threading import Thread
from time import perf_counter, process_time

import cloudpickle
import psutil

from fedfair.config.run import RunConfig
from fedfair.plugins import IN_MEMORY
from fedfair.simulation.folds import Folds
from fedfair.simulation.plans import Plan
from fedfair.simulation.progress import Callback, Progress
from fedfair.simulation.runner import Group, Runner
from fedfair.training.machine import cores, memory, worker_threads

_TRIAL_SECONDS = 0.5
_WORTH_SECONDS = 10.0
"""A helper needs a few seconds for its imports, so less work than this is done without."""
_IDLE = 0.25
"""The share of the cores that must lie idle."""
Share = list[tuple[dict[Path, RunConfig], Plan]]


class Helpers(ExitStack):
    """Watches the first rounds, and then hands whole groups to other processes if that pays."""

    def __init__(self, groups: Sequence[Group], plans: Sequence[Plan], on_round: Callback | None) -> None:
        super().__init__()
        self._waiting = [(group, plan) for group, plan in zip(groups, plans, strict=True) if group.unfinished()]
        self._groups, self._on_round = groups, on_round
        self._lent: list[Group] = []
        self._events: SimpleQueue[tuple[int, Progress | None]] = SimpleQueue()
        self._done: dict[int, int] = {}
        self._total = self._running = 0
        self._began: tuple[float, float, int] | None = None
        named = [{**config.to_toml(), "dataset": ""} for plan in plans for config in plan.configs]
        first = plans[0].configs[0]
        self._may_lend = first.runtime != "ray" and first.device == "cpu" and IN_MEMORY not in str(named)

    def in_turn(self) -> Iterator[Group]:
        """The groups that stay here; and, once the helpers have ended, theirs."""
        for group in self._groups:
            self._waiting = [pair for pair in self._waiting if pair[0] is not group]
            if not any(group is other for other in self._lent):
                yield group
        while self._running:
            self._tell(*self._events.get())
        yield from self._lent

    def on_round(self, event: Progress) -> None:
        """Pass on this round, and those that helpers have finished since the last."""
        self._total = event.rounds_total
        self._tell(-1, event)
        while not self._events.empty():
            self._tell(*self._events.get())
        if self._began is None:
            self._began = perf_counter(), process_time(), event.rounds_done
        elif self._may_lend and (seconds := perf_counter() - self._began[0]) > _TRIAL_SECONDS:
            count = cores(event.config.workers)
            left = seconds * (self._total - event.rounds_done) / max(1, event.rounds_done - self._began[2])
            if left > _WORTH_SECONDS and process_time() - self._began[1] < (1 - _IDLE) * count * seconds and count > 1:
                self._lend(min(count, len(self._waiting), memory() // (3 * psutil.Process().memory_info().rss)))

    def _lend(self, helpers: int) -> None:
        self._may_lend = False
        for number in range(helpers):
            share = self._waiting[number :: helpers + 1]
            self._lent += [group for group, _ in share]
            # In a session of its own, it is ended from here and never by the terminal's Ctrl-C.
            command = [sys.executable, "-P", "-m", __name__]
            process = Popen(command, stdin=PIPE, stdout=PIPE, start_new_session=True)
            self.callback(process.wait)
            self.callback(process.kill)
            Thread(target=self._talk, args=(number, process, [(g.runs, p) for g, p in share]), daemon=True).start()
            self._running += 1

    def _talk(self, number: int, process: Popen[bytes], share: Share) -> None:
        assert process.stdin is not None and process.stdout is not None
        with suppress(Exception), process.stdin, process.stdout:  # above all, the end of its output
            pickle.dump(sys.path, process.stdin)
            cloudpickle.dump(share, process.stdin)
            process.stdin.flush()
            while True:
                self._events.put((number, pickle.load(process.stdout)))
        process.kill()
        process.wait()
        self._events.put((number, None))

    def _tell(self, source: int, event: Progress | None) -> None:
        if event is None:
            self._running -= 1
        elif self._on_round is not None:
            self._done[source] = event.rounds_done
            done = sum(self._done.values())
            self._on_round(replace(event, rounds_done=done, rounds_total=max(done, self._total)))


def _help() -> None:
    """Train the groups that come on standard input, for as long as that stays open."""
    events = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # what a plug-in prints stays apart
    sys.path[:] = pickle.load(sys.stdin.buffer)
    share: Share = pickle.load(sys.stdin.buffer)
    Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
    with worker_threads(share[0][1].configs[0].workers) as pool:
        groups = [Group(runs, partial(Folds.of, plan, pool)) for runs, plan in share]
        Runner(groups, partial(pickle.dump, file=events), keeps_baselines=True).run()


if __name__ == "__main__":
    with suppress(Exception):
        _help()
