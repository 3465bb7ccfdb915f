"""The speed of `fedfair value`: `python -m fedfair.experiments.valuation_speed [PYTHON_WITH_PYDVL]`."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

import fedfair
from fedfair.data.dataset import Examples
from fedfair.simulation.contributions import pools_of
from fedfair.simulation.folds import Folds
from fedfair.simulation.plans import plan_run
from fedfair.training.machine import worker_threads

from .timing.watching import watched

TABLE = {"dataset": "made-up-loans", "partition": "pow", "clients": 10}


def timed(**job: Any) -> tuple[float, Any]:
    """The seconds that the whole call takes, with reading the data and writing the report; and its result."""
    with TemporaryDirectory() as folder:
        began = perf_counter()
        result = fedfair.value(**job, out=Path(folder, "out"))
        return perf_counter() - began, result


def against_pydvl(python: str) -> None:
    """The same rows and the same model. pyDVL's time is its valuation alone, with its cache or on two cores."""
    plan = plan_run(TABLE)
    with worker_threads(1) as threads:
        [pool] = pools_of(Folds.of(plan, threads).setups, plan.configs[0])
    timed(**TABLE, method="retrain")  # the imports
    seconds, ours = timed(**TABLE, method="retrain")
    rows, sites = Examples.join(pool.members), np.arange(10).repeat(list(map(len, pool.members)))
    with TemporaryDirectory() as folder:
        path, held = Path(folder, "rows.npz"), pool.held_out
        np.savez(path, x=rows.x, y=rows.y, sites=sites, held_x=held.x, held_y=held.y, chance=ours.summary["chance"])
        script = Path(__file__).parent / "timing" / "timed_pydvl.py"
        runs = [json.loads(subprocess.check_output([python, "-I", script, path, jobs])) for jobs in "12"]
    theirs = min(runs, key=lambda run: run["seconds"])
    print(f"10 sites: retrain {seconds:.2f} s, pyDVL {theirs['seconds']:.1f} s: {theirs['seconds'] / seconds:.1f}×")
    print(f"The values differ by at most {np.abs(ours.clients['value'] - theirs['values']).max():.5f}")


def main(arguments: list[str]) -> None:
    """Print each comparison."""
    if arguments:
        against_pydvl(arguments[0])
    for model in ("mlp", "cnn"):
        job = {"dataset": "mnist-sample", "model": model, "partition": "sizes", "rounds": 30}
        timed(**job, method="summary")
        (quick, _), (slow, _) = timed(**job, method="summary"), timed(**job, method="retrain")
        print(f"MNIST, {model}: summary {quick:.2f} s, retrain {slow:.1f} s: {slow / quick:.0f}×", flush=True)
    began = perf_counter()
    with watched("-m", "fedfair", "value", "--dataset", "mnist", "--clients", "100", "--examples", "50000") as run:
        print(f"100 members with 50,000 MNIST images: {perf_counter() - began:.0f} s, {run.peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main(sys.argv[1:])
