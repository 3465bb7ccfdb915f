"""Carrying out plans: each unfinished run is played into its folder, from its checkpoint if it has one."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from fedfair.api.arena import Arena, divide
from fedfair.api.leaving import leaver_count, leaving_table
from fedfair.api.parts import strategy_class
from fedfair.api.planning import Plan
from fedfair.api.recording import record
from fedfair.api.simulation import Baseline, play
from fedfair.config.run import RunConfig
from fedfair.errors import RunError
from fedfair.results.claims import begun, claim, claim_data
from fedfair.results.folders import Run, is_finished, read_run
from fedfair.results.progress import Callback, Progress
from fedfair.training.machine import Workers


class Work(NamedTuple):
    """Runs that share an arena and a baseline, each with its folder."""

    runs: dict[Path, RunConfig]
    arena: Callable[[], Arena]


@dataclass
class Done:
    """The runs that are finished, before or now; and why the others are not, by folder."""

    runs: list[Run] = field(default_factory=list)
    failures: dict[Path, RunError] = field(default_factory=dict)


def arena_of(pool: Workers, plan: Plan) -> Arena:
    """Where the plan's runs are played."""
    return Arena(divide(plan.dataset, plan.configs[0]), plan.configs[0], pool)


def carry_out(job: list[Work], on_round: Callback | None) -> Done:
    """Play what is unfinished. A run that fails does not stop the others."""
    for work in job:  # before any training, so that old and new data never meet in one table
        if started := next(filter(begun, work.runs), None):
            claim_data(started, work.arena().digest)
    done, callback = Done(), _counted(on_round, job)
    for work in job:
        for folder, config in work.runs.items():
            claim(folder, config.to_toml())
            if is_finished(folder):  # a kill may have come between its last file and the tidying
                _forget(folder)
        fresh = _play(work, callback, done.failures)
        done.runs += [fresh.get(folder) or read_run(folder) for folder in filter(is_finished, work.runs)]
        if all(map(is_finished, work.runs)):
            _baseline_checkpoint(work).unlink(missing_ok=True)
    return done


@contextmanager
def resumable(folder: Path, *command: str) -> Iterator[None]:
    """Whatever stops the block says how to go on."""
    try:
        yield
    except (KeyboardInterrupt, RunError, OSError) as error:
        error.add_note(f"To go on: {shlex.join(['fedfair', *command, '--out', str(folder), '--resume'])}")
        raise


def _play(work: Work, on_round: Callback, failures: dict[Path, RunError]) -> dict[Path, Run]:
    if not (left := _unfinished(work)):
        return {}
    arena, fresh = work.arena(), {}
    for _, folder in left:
        claim_data(folder, arena.digest)
    baseline: Baseline | None = None
    for place, (config, folder) in enumerate(left):
        if config.standalone and baseline is None and not _trains_alone(config):
            alone = config.model_copy(update={"strategy": "standalone"})
            try:
                baseline = play(arena, alone, _baseline_checkpoint(work), on_round, listed=False).baseline
            except RunError as error:
                failures |= {waiting: error for _, waiting in left[place:]}
                break
        try:
            outcome = play(arena, config, folder / "checkpoint.npz", on_round)
            baseline = baseline or outcome.baseline
            leaving = leaving_table(arena, config, outcome, folder, on_round)
            fresh[folder] = record(folder, config, arena, outcome, baseline if config.standalone else None, leaving)
            del outcome  # its models would stay in memory throughout the next run
            _forget(folder)
        except RunError as error:
            failures[folder] = error
    return fresh


def _baseline_checkpoint(work: Work) -> Path:
    return next(iter(work.runs)) / "standalone-checkpoint.npz"


def _forget(folder: Path) -> None:
    for path in [*folder.glob("checkpoint*.npz"), *folder.glob(".*.partial")]:
        path.unlink()


def _trains_alone(config: RunConfig) -> bool:
    return config.strategy == "standalone" or strategy_class(config.strategy).needs_standalone


def _unfinished(work: Work) -> list[tuple[RunConfig, Path]]:
    """First come the runs that yield the baseline as they go."""
    left = [(config, folder) for folder, config in work.runs.items() if not is_finished(folder)]
    return sorted(left, key=lambda pair: not _trains_alone(pair[0]))


def _counted(on_round: Callback | None, job: list[Work]) -> Callback:
    total, done, before = 0, 0, None
    for left in filter(None, map(_unfinished, job)):
        first = left[0][0]
        total += sum(config.rounds * (1 + leaver_count(config)) for config, _ in left)
        total += first.rounds * (first.standalone and not _trains_alone(first))

    def callback(event: Progress) -> None:
        nonlocal done, before
        follows = before is not None and before.config is event.config and before.round == event.round - 1
        done, before = done + (1 if follows else event.round), event  # a resumed play begins late
        if on_round is not None:
            on_round(replace(event, rounds_done=done, rounds_total=max(done, total)))

    return callback
