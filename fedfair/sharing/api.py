"""`fedfair.value`: what each member's rows contribute, and how to split a payment."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from fedfair import __version__, plugins
from fedfair.config.run import RunConfig
from fedfair.data.identities import with_identities
from fedfair.data.partitions import PARTITIONS
from fedfair.data.repeats import without_repeats
from fedfair.errors import InputError
from fedfair.flower.ray_grid import ray_map
from fedfair.npy import reading_npz
from fedfair.randomness import generator
from fedfair.sharing import findings
from fedfair.sharing.result import Contributions
from fedfair.sharing.settings import ValueSettings
from fedfair.simulation.api import given_job
from fedfair.simulation.contributions import Evaluated, on_threads, pools_of
from fedfair.simulation.folds import Folds
from fedfair.simulation.plans import Plan, plan_run
from fedfair.simulation.runner import resumable
from fedfair.simulation.setup import machines
from fedfair.storage.claims import claim_data, claimed
from fedfair.storage.files import writing
from fedfair.storage.results import is_finished
from fedfair.training.machine import Workers, cores
from fedfair.training.retraining import Pool, Retraining, retraining_seconds
from fedfair.training.summarising import Summarising
from fedfair.valuation.solutions import Design
from fedfair.vectors import Floats, Ints

_AFFORDABLE_SECONDS = 75
_NOT_FOR_VALUING = ["strategy", "variant", "leave", "standalone", "contributions", "tune", "eval_every", "drop_out"]
_NOT_FOR_VALUING += ["condition", "participation", "final"]


class Evaluating(NamedTuple):
    """How far a valuation has come. The first is sent before any work."""

    method: str
    done: int
    total: int
    """Coalitions, counted once in each fold."""
    estimate: float | None
    """The seconds that retraining all of them was estimated to take."""


@plugins.holding()
def value(
    config: str | Path | None = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    on_progress: Callable[[Evaluating], None] | None = None,
    **settings: Any,
) -> Contributions:
    """Value each member by what its rows add to a model of everyone's, write a folder, and return the values.

    Keywords are the data, partition and model settings of `run`, and `method`, `solution`, `coalitions` and `pay`.
    `on_progress` is called before the work, and after each batch of coalitions.
    """
    began = perf_counter()
    if settings.get("method") == "auto":  # a resumed job keeps the method that it began with
        del settings["method"]
    given, folder = given_job(config, out, resume, settings)
    asked = ValueSettings.parse({key: given.pop(key) for key in ValueSettings.model_fields if key in given})
    plan, repeats = _plan(given)
    job = with_identities(plan.configs[0])
    design = Design.of(job.clients, asked.solution, asked.coalitions, generator(job.seed, "coalitions"))
    with machines(job) as threads:
        folds = Folds.of(plan, threads)
        pools = pools_of(folds.setups, job)
        method, estimate = _method(asked, job, pools, design)
        game = _game(method, job, pools, threads)
        saved = {
            key: each for key, each in plan.configs[0].to_toml().items() if key not in (*_NOT_FOR_VALUING, job.strategy)
        }
        saved |= asked.to_toml() | {"method": method}
        with claimed(folder, "value", saved, resume=resume) as folder, resumable(folder, "value"):
            claim_data(folder, folds.digest)
            if is_finished(folder):
                return Contributions.read(folder)
            total = len(pools) * len(design.coalitions)
            tell = on_progress or (lambda _: None)
            worths = _evaluated(game, design, folder, job, lambda done: tell(Evaluating(method, done, total, estimate)))
            result = findings.result(folder, saved, folds, game, design, worths, repeats)
            result.summary.update(estimate=estimate, seconds=perf_counter() - began, versions={"fedfair": __version__})
            result.save()
            (folder / "checkpoint.npz").unlink(missing_ok=True)
    return result


def _plan(given: dict[str, Any]) -> tuple[Plan, Ints | None]:
    """The plan, and how many repeated rows were set aside at each site."""
    plan = plan_run(given)
    [job] = plan.configs
    if not plan.dataset.schema.has_rows:
        raise InputError(f"{job.dataset} is a game, and has no rows to value. Use `fedfair run`.")
    if plan.dataset.sites is None or job.partition in PARTITIONS or job.epsilon:
        return plan, None
    # Before the split, or copies of one row would be trained on and scored on, and would weigh more in the score.
    dataset, repeats = without_repeats(plan.dataset)
    return (plan_run(given, dataset) if repeats.any() else plan), repeats


def _method(asked: ValueSettings, job: RunConfig, pools: list[Pool], design: Design) -> tuple[str, float | None]:
    if asked.method == "retrain" and job.features:
        raise InputError("--features belongs to the method summary. To retrain a network, give it as --model.")
    if asked.method == "retrain" and job.epsilon:
        raise InputError("Retraining needs the rows themselves, which --epsilon rules out. Use --method summary.")
    if asked.method == "summary" or job.features or job.epsilon:
        return "summary", None
    estimate = len(pools) * retraining_seconds(pools[0], design.coalitions) / cores(job.workers)
    return "retrain" if asked.method == "retrain" or estimate <= _AFFORDABLE_SECONDS else "summary", estimate


def _game(method: str, job: RunConfig, pools: list[Pool], threads: Workers) -> Evaluated:
    if not all(any(map(len, pool.members)) for pool in pools):
        raise InputError("Every training row repeats a held-out one, so nothing is left to value. Give more rows.")
    if method == "summary":
        return Evaluated(pools, [Summarising(pool, threads) for pool in pools], on_threads(threads))
    on_ray = partial(ray_map, Retraining.points, pools[0].trainer)
    return Evaluated(pools, list(map(Retraining, pools)), on_ray if job.runtime == "ray" else on_threads(threads))


def _evaluated(game: Evaluated, design: Design, folder: Path, job: RunConfig, tell: Callable[[int], None]) -> Floats:
    """The coalitions' worths. Those in the folder's checkpoint are not evaluated again."""
    worths, checkpoint = game.tally.blank(design.coalitions), folder / "checkpoint.npz"
    if checkpoint.exists():
        with reading_npz(checkpoint, "The checkpoint is damaged. Delete it to start again.") as file:
            worths[:] = file["worths"]
    tell(int(np.isfinite(worths[:, :, 0]).sum()))
    due = perf_counter() + job.checkpoint_every
    for done in game.fill(design.coalitions, worths):
        if job.checkpoint_every and perf_counter() >= due:
            with writing(checkpoint, durable=True) as stream:
                np.savez(stream, worths=worths)
            due = perf_counter() + job.checkpoint_every
        tell(done)
    return worths
