"""`run` and `compare`: from settings to a folder of results."""

from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from fedfair import plugins
from fedfair.config.sources import read_toml
from fedfair.errors import InputError, RunError
from fedfair.plugins import short_name
from fedfair.simulation.folds import Folds, as_trained
from fedfair.simulation.helpers import Helpers
from fedfair.simulation.plans import Plan, plan_comparison, plan_run
from fedfair.simulation.progress import Callback
from fedfair.simulation.repeats import leavers
from fedfair.simulation.result import Comparison, Run
from fedfair.simulation.runner import Group, Runner, resumable
from fedfair.simulation.setup import machines
from fedfair.simulation.variations import Variations, grown
from fedfair.storage.claims import WHERE_TO_RUN, claimed
from fedfair.storage.files import check_unused, distinct_names, write_text
from fedfair.storage.runs import run_name
from fedfair.training.machine import Workers
from fedfair.training.models.features import own_features


@plugins.holding()
def run(
    config: str | Path | None = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    on_round: Callback | None = None,
    **settings: Any,
) -> Run:
    """Run one simulation, write its folder (`out`, or a new one under runs/), and return its results.

    `config` is a TOML file. Keywords bear the flags' names and override it; a section is a dict, as in
    `sync={"beta": 1}`, and a plug-in may be the object itself. `on_round` is called after every round.
    """
    given, folder = given_job(config, out, resume, settings)
    plan = plan_run(given)
    [job] = plan.configs
    with machines(job) as pool:
        folds = validated_folds(plan, pool)
        held = claimed(folder, short_name(job.strategy), job.to_toml(), resume=resume)
        with held as folder, resumable(folder, "run"):
            runner = Runner([Group({folder: job}, lambda: folds)], on_round)
            runs = runner.run()
            runner.raise_failure()
    return runs[0]


@plugins.holding()
def compare(
    config: str | Path | None = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    on_round: Callback | None = None,
    **settings: Any,
) -> Comparison:
    """Run every `strategy` × `partition` × `client` (lists, or text with commas) for `seeds` seeds; return all.

    The other arguments are those of `run`. If some runs fail, the rest are written before the error is raised.
    With `resume`, further seeds, strategies, partitions, clients and swept values are added to the comparison.
    """
    given, folder = given_job(config, out, resume, settings)
    if resume and folder is not None and (folder / "config.toml").exists():
        given = grown(read_toml(folder / "config.toml"), given)
    plans, repeat = plan_comparison(given)
    first = plans[0].configs[0]
    with machines(first) as pool:
        for plan in plans[1:]:
            if plan.configs[0].seed == first.seed:
                validated_folds(plan, pool)
        ready = [validated_folds(plans[0], pool)]

        def set_up(plan: Plan) -> Folds:
            return ready.pop() if ready and plan is plans[0] else Folds.of(plan, pool)

        may_grow = {*Variations.model_fields, *(short_name(job.strategy) for job in plans[0].configs)}
        held = claimed(folder, "compare", repeat, resume=resume, may_differ=may_grow)
        with held as folder, resumable(folder, "compare"):
            names = iter(distinct_names(run_name(job.to_toml()) for plan in plans for job in plan.configs))
            groups = [Group({folder / next(names): c for c in p.configs}, partial(set_up, p)) for p in plans]
            helpers = Helpers(groups, plans, on_round)
            runner = Runner(groups, helpers.on_round, keeps_baselines=True)
            if any(group.unfinished() for group in groups):
                write_text(folder / "config.toml", tomli_w.dumps(repeat))
            with helpers:
                runs = runner.run(helpers.in_turn())
            comparison = Comparison(folder, runs, {path.name: str(e) for path, e in runner.failures.items()})
            if comparison.runs:
                comparison.save()
            if runner.failures:
                path, error = next(iter(runner.failures.items()))
                counts = f"{len(runner.failures)} of the runs failed, and {len(comparison.runs)} are finished"
                raise RunError(f"{counts} in {folder}. In {path.name}: {error}") from error
    return comparison


def validated_folds(plan: Plan, pool: Workers) -> Folds:
    """Set everything up, so that what the data or a plug-in refuses is refused before a folder is made."""
    folds = Folds.of(plan, pool)
    if plan.configs[0].features:
        own_features(plan.configs[0].features, folds.split.validation.x, plan.configs[0].options)
    for config in plan.configs:
        setup, trained = folds.serving(config).first, as_trained(config)
        for leaver in [None, *leavers(setup, trained)[:1]]:
            setup.strategy(trained, leaver)
    return folds


def given_job(
    config: str | Path | None, out: str | Path | None, resume: bool, settings: dict[str, Any]
) -> tuple[dict[str, Any], Path | None]:
    """The settings that were given, or saved in a folder that is resumed; and that folder."""
    folder = None if out is None else Path(out).expanduser()
    if resume and folder is None:
        raise InputError("--resume needs to know which folder to go on with. Name it with --out.")
    if resume and folder is not None and (folder / "config.toml").exists():
        config = config or folder / "config.toml"
    else:
        check_unused(folder)
    given = plugins.given_settings(config, settings)
    if resume and not given.keys() - WHERE_TO_RUN:
        raise InputError(f"There is no job in {folder} to resume. Check the folder given as --out.")
    return given, folder
