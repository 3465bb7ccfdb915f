"""`run` and `compare`: from settings to a folder of results."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from fedfair.api.arena import Arena
from fedfair.api.leaving import leaver_count, leavers, leaving_table
from fedfair.api.planning import Plan, plan_comparison, plan_run, strategy_class
from fedfair.api.recording import record
from fedfair.api.simulation import Progress, play
from fedfair.config.run import RunConfig
from fedfair.config.sources import gather
from fedfair.errors import InputError
from fedfair.plugins import short_name
from fedfair.results.files import check_unused, file_name
from fedfair.results.folders import Comparison, Run, claim, is_finished, read_run, write_comparison
from fedfair.results.reports import write_comparison_report
from fedfair.training.machine import worker_threads

Callback = Callable[[Progress], None]
Work = list[tuple[Plan, list[Path]]]


def run(
    config: str | Path | None = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    on_round: Callback | None = None,
    **settings: Any,
) -> Run:
    """Run one simulation, and write its folder: `out`, or a new one under runs/.

    `config` is a TOML file. Keywords bear the flags' names and override it; a section is a dict, as in
    `sync={"beta": 1}`. `on_round` is called after every round.
    """
    given, folder = _request(config, out, resume, settings)
    plan = plan_run(given)
    [only] = plan.configs
    with worker_threads(only.workers) as pool:
        arena = _rehearse(plan, pool)
        folder = claim(folder, short_name(only.strategy), only.to_toml(), resume=resume)
        [result] = _play_plan(plan, [folder], lambda: arena, _counted(on_round, [(plan, [folder])]))
    return result


def compare(
    config: str | Path | None = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    on_round: Callback | None = None,
    **settings: Any,
) -> Comparison:
    """Run every `strategy` × `partition` × `client` (lists, or text with commas) for `seeds` seeds.

    The other arguments are those of `run`. With `resume`, finished runs are kept.
    """
    given, folder = _request(config, out, resume, settings)
    plans, repeat = plan_comparison(given)
    first = plans[0].configs[0]
    with worker_threads(first.workers) as pool:
        for plan in plans:
            if plan.configs[0].seed == first.seed:
                _rehearse(plan, pool)
    folder = claim(folder, "compare", repeat, resume=resume)
    work = [(plan, [folder / _cell_name(cell) for cell in plan.configs]) for plan in plans]
    comparison = Comparison(folder, carry_out(work, on_round))
    write_comparison(comparison)
    write_comparison_report(comparison)
    return comparison


def carry_out(work: Work, on_round: Callback | None) -> list[Run]:
    """Play each plan's unfinished runs into their folders. Returns all its runs, finished before or now."""
    runs: list[Run] = []
    callback = _counted(on_round, work)
    for plan, folders in work:
        with worker_threads(plan.configs[0].workers) as pool:
            runs += _play_plan(plan, folders, partial(Arena, plan.dataset, plan.configs[0], pool), callback)
    return runs


def trains_alone(config: RunConfig) -> bool:
    """Whether playing `config` yields the standalone baseline."""
    return config.strategy == "standalone" or strategy_class(config.strategy).needs_standalone


def _request(
    config: str | Path | None, out: str | Path | None, resume: bool, settings: dict[str, Any]
) -> tuple[dict[str, Any], Path | None]:
    folder = None if out is None else Path(out).expanduser()
    if resume and folder is None:
        raise InputError("--resume needs to know which folder to go on with. Name it with --out.")
    if resume and folder is not None and (folder / "config.toml").exists():
        config = config or folder / "config.toml"
    else:
        check_unused(folder)
    return gather(config, settings), folder


def _rehearse(plan: Plan, pool: Executor) -> Arena:
    """Set everything up, so that what the data or a plug-in refuses is refused before a folder is made."""
    arena = Arena(plan.dataset, plan.configs[0], pool)
    for config in plan.configs:
        arena.strategy(config)
        leavers(arena, config)
    return arena


def _play_plan(plan: Plan, folders: list[Path], make_arena: Callable[[], Arena], on_round: Callback) -> list[Run]:
    """Play the plan's unfinished runs, with one baseline for them all."""
    for config, own in zip(plan.configs, folders, strict=True):
        claim(own, "", config.to_toml(), resume=True)
    arena, baseline, fresh = None, None, {}
    for config, folder in _plays(plan, folders):
        arena = arena or make_arena()
        outcome = play(arena, config, on_round, listed=folder is not None)
        baseline = baseline or outcome.baseline
        if folder is not None:
            leaving = leaving_table(arena, config, outcome, on_round)
            fresh[folder] = record(folder, config, arena, outcome, baseline if config.standalone else None, leaving)
    return [fresh.get(folder) or read_run(folder) for folder in folders]


def _plays(plan: Plan, folders: list[Path]) -> list[tuple[RunConfig, Path | None]]:
    """What is left to train. First comes a play that yields the baseline: if need be, one with no folder."""
    left: list[tuple[RunConfig, Path | None]] = [
        (config, folder) for config, folder in zip(plan.configs, folders, strict=True) if not is_finished(folder)
    ]
    left.sort(key=lambda pair: not trains_alone(pair[0]))
    if left and left[0][0].standalone and not trains_alone(left[0][0]):
        left.insert(0, (left[0][0].model_copy(update={"strategy": "standalone"}), None))
    return left


def _counted(on_round: Callback | None, work: Work) -> Callback:
    total = sum(c.rounds * (1 + leaver_count(c)) for plan, folders in work for c, _ in _plays(plan, folders))
    done = count(1)

    def callback(progress: Progress) -> None:
        if on_round is not None:
            on_round(replace(progress, rounds_done=next(done), rounds_total=total))

    return callback


def _cell_name(config: RunConfig) -> str:
    client = [] if config.client == "honest" else [short_name(config.client)]
    return "-".join(map(file_name, [short_name(config.strategy), config.partition, *client, f"seed{config.seed}"]))
