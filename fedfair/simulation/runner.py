"""Running a job: each unfinished run trains into its folder, from its checkpoint if it has one."""

import platform
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from subprocess import list2cmdline
from typing import NamedTuple

from fedfair.config.run import RunConfig
from fedfair.errors import RunError
from fedfair.federation.standalone import baseline_of
from fedfair.simulation.baselines import read_outcomes, write_outcomes
from fedfair.simulation.components import strategy_class
from fedfair.simulation.folds import Folds, as_trained
from fedfair.simulation.loop import Outcome, train
from fedfair.simulation.progress import Callback, Progress
from fedfair.simulation.recording import record
from fedfair.simulation.repeats import Repeats, repeat_count
from fedfair.simulation.result import Run
from fedfair.storage.claims import begun, claim, claim_data
from fedfair.storage.results import is_finished


class Group(NamedTuple):
    """Runs that share their folds and a baseline, each with its folder."""

    runs: dict[Path, RunConfig]
    set_up: Callable[[], Folds]

    @property
    def kept_baseline(self) -> Path:
        """Where a comparison keeps the standalone models, for the strategies that are added to it later."""
        return next(iter(self.runs)) / "standalone.npz"

    def unfinished(self) -> list[tuple[Path, RunConfig]]:
        """The runs that are left. One that is the baseline comes first."""
        left = [(folder, config) for folder, config in self.runs.items() if not is_finished(folder)]
        return sorted(left, key=lambda run: not strategy_class(run[1].strategy).is_baseline)


class Runner:
    """Trains what is unfinished. A run that fails does not stop the others."""

    def __init__(self, groups: Sequence[Group], on_round: Callback | None, *, keeps_baselines: bool = False) -> None:
        self.failures: dict[Path, RunError] = {}
        self._groups, self._keeps_baselines = groups, keeps_baselines
        self._on_round = _counting(on_round, sum(map(_rounds_left, groups)))
        for group in groups:  # before any training, so that old and new never meet in one table
            for folder in filter(begun, group.runs):
                claim(folder, group.runs[folder].to_toml())
            if started := next(filter(begun, group.runs), None):
                claim_data(started, group.set_up().digest)

    def run(self, in_turn: Iterable[Group] | None = None) -> list[Run]:
        """Return the runs that are finished, before or now. The others are in `failures`."""
        fresh: dict[Path, Run] = {}
        for group in in_turn or self._groups:
            for folder, config in group.runs.items():
                claim(folder, config.to_toml())
                if is_finished(folder):  # a kill may have come between its last file and the tidying
                    _delete_checkpoints(folder)
            if not (left := group.unfinished()):
                continue
            folds = group.set_up()
            for folder, _ in left:
                claim_data(folder, folds.digest)
            try:
                baseline = self._baseline(folds, group)
            except RunError as error:
                self.failures |= {folder: error for folder, _ in left}
                continue
            for folder, config in left:
                try:
                    own, trained, saved = folds.serving(config), as_trained(config), folder / "checkpoint.npz"
                    outcome = own.pooled([train(setup, trained, saved, self._on_round) for setup in own.setups])
                    if config.standalone and strategy_class(config.strategy).is_baseline:
                        baseline = replace(outcome, models=[])
                    fresh[folder] = record(config, outcome, baseline, Repeats(own, trained, folder, self._on_round))
                    del outcome  # its models would stay in memory throughout the next run
                    _delete_checkpoints(folder)
                except RunError as error:
                    self.failures[folder] = error
                    if config.standalone and baseline is None:  # the others cannot do without it
                        self.failures |= {folder: error for folder, _ in left}
                        break
        folders = [folder for group in self._groups for folder in group.runs if is_finished(folder)]
        return [fresh.get(folder) or Run.read(folder) for folder in folders]

    def raise_failure(self) -> None:
        """Raise the error of the first run that failed, if any did."""
        if self.failures:
            raise next(iter(self.failures.values()))

    def _baseline(self, folds: Folds, group: Group) -> Outcome | None:
        left = group.unfinished()
        if not _needs_baseline(config := left[0][1]):
            return None
        if (kept := group.kept_baseline).exists():
            return folds.pooled(read_outcomes(kept, folds.setups))
        saved = left[-1][0] / "checkpoint-standalone.npz"  # it is needed until the last run is finished
        alone = as_trained(baseline_of(config))
        outcomes = [train(setup, alone, saved, self._on_round, full=False) for setup in folds.setups]
        if self._keeps_baselines:
            write_outcomes(kept, outcomes)
        return replace(folds.pooled(outcomes), models=[])


@contextmanager
def resumable(folder: Path, *command: str) -> Iterator[None]:
    """Whatever stops the block says how to go on."""
    try:
        yield
    except (KeyboardInterrupt, RunError, OSError) as error:
        quoted = list2cmdline if platform.system() == "Windows" else shlex.join
        error.add_note(f"To go on: {quoted(['fedfair', *command, '--out', str(folder), '--resume'])}")
        raise


def _needs_baseline(first: RunConfig) -> bool:
    return first.standalone and not strategy_class(first.strategy).is_baseline


def _delete_checkpoints(folder: Path) -> None:
    for path in [*folder.glob("*checkpoint*.npz"), *folder.glob(".*.partial")]:
        path.unlink()


def _rounds_left(group: Group) -> int:
    configs = [config for _, config in group.unfinished()]
    if not configs:
        return 0
    rounds = sum((1 + repeat_count(config)) * config.rounds for config in map(as_trained, configs))
    return (rounds + configs[0].rounds * (_needs_baseline(configs[0]) and not group.kept_baseline.exists())) * configs[
        0
    ].folds


def _counting(on_round: Callback | None, total: int) -> Callback:
    """`on_round`, told how far the whole job has come."""
    done, before = 0, None

    def callback(event: Progress) -> None:
        nonlocal done, before
        follows = before is not None and before.config is event.config and before.round == event.round - 1
        done, before = done + (1 if follows else event.round), event  # a resumed training begins late
        if on_round is not None:
            on_round(replace(event, rounds_done=done, rounds_total=max(done, total)))

    return callback
