"""`run` and `compare`: from settings to a folder of results."""

from functools import partial
from pathlib import Path
from typing import Any

from fedfair.api.arena import Arena, machines
from fedfair.api.carrying import Work, arena_of, carry_out, resumable
from fedfair.api.leaving import leavers
from fedfair.api.planning import Plan, plan_comparison, plan_run
from fedfair.api.requests import given_settings
from fedfair.config.run import RunConfig
from fedfair.errors import InputError, RunError
from fedfair.plugins import short_name
from fedfair.results.claims import claimed
from fedfair.results.files import check_unused
from fedfair.results.folders import Comparison, Run, run_name, write_comparison
from fedfair.results.progress import Callback
from fedfair.results.reports import write_comparison_report
from fedfair.training.machine import Workers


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
    `sync={"beta": 1}`, and a plug-in may be the object itself. `on_round` is called after every round.
    """
    given, folder = _request(config, out, resume, settings)
    plan = plan_run(given)
    with machines(plan.configs[0]) as pool:
        return run_one(plan.configs[0], rehearse(plan, pool), folder, resume=resume, on_round=on_round)


def run_one(config: RunConfig, arena: Arena, out: Path | None, *, resume: bool, on_round: Callback | None) -> Run:
    """Play one run into its folder."""
    with claimed(out, short_name(config.strategy), config.to_toml(), resume=resume) as folder, resumable(folder, "run"):
        done = carry_out([Work({folder: config}, lambda: arena)], on_round)
        if done.failures:
            raise done.failures[folder]
    return done.runs[0]


def compare(
    config: str | Path | None = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    on_round: Callback | None = None,
    **settings: Any,
) -> Comparison:
    """Run every `strategy` × `partition` × `client` (lists, or text with commas) for `seeds` seeds.

    The other arguments are those of `run`. If some runs fail, the rest are written before the error is raised.
    """
    given, folder = _request(config, out, resume, settings)
    plans, repeat = plan_comparison(given)
    first = plans[0].configs[0]
    with machines(first) as pool:
        for plan in plans:
            if plan.configs[0].seed == first.seed:
                rehearse(plan, pool)
        with claimed(folder, "compare", repeat, resume=resume) as folder, resumable(folder, "compare"):
            job = [Work({folder / run_name(c): c for c in p.configs}, partial(arena_of, pool, p)) for p in plans]
            done = carry_out(job, on_round)
            comparison = Comparison(folder, done.runs, {path.name: str(why) for path, why in done.failures.items()})
            if done.runs:
                write_comparison_report(comparison)
                write_comparison(comparison)
            for name, why in comparison.failed.items():
                counts = f"{len(done.failures)} of the runs failed, and {len(done.runs)} are finished in {folder}."
                raise RunError(f"{counts} In {name}: {why}") from done.failures[folder / name]
    return comparison


def rehearse(plan: Plan, pool: Workers) -> Arena:
    """Set everything up, so that what the data or a plug-in refuses is refused before a folder is made."""
    arena = arena_of(pool, plan)
    for config in plan.configs:
        arena.strategy(config)
        leavers(arena, config)
    return arena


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
    return given_settings(config, settings), folder
