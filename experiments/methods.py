"""The figures of docs/sync.md, cgsv.md and baselines.md: `python -m fedfair.experiments.methods FOLDER [PART ...]`.

Results are kept in FOLDER, so it can be stopped and started again.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from fedfair.metrics.summary import pearson

from .rewards import figures, print_means, runs
from .valuation import Row

_QUIET: dict[str, Any] = {"standalone": False, "contributions": False, "eval_every": 0}
_HALVES = [0] * 5 + [0.8] * 5
_CASES: dict[str, dict[str, Any]] = {
    "pow": {"partition": "pow"},
    "noise": {"partition": "uni", "noise": {"labels": 0.6}},
    "drift": {"partition": "uni", "noise": {"labels": _HALVES}, "drift": {"labels": _HALVES[::-1]}},
}


def stopping(folder: Path) -> Iterator[Row]:
    """Where sync's test ends the valuation, and how ψ there agrees with that of a run which is valued to the end."""
    for data in ("mnist-sample", "adult"):
        for case, settings in _CASES.items():
            job: dict[str, Any] = _QUIET | settings | {"dataset": data, "examples": 6_000, "strategy": "sync"}
            stopped = runs(folder, f"stop-{data}-{case}", **job, seeds=10)
            whole = runs(folder, f"whole-{data}-{case}", **job, seeds=10, sync={"cap": 1, "window": 1_000})
            for run, full in zip(stopped, whole, strict=True):
                psi = pd.Series(run.rounds["value"].tail(len(run.clients)).to_numpy())
                found = {"by_test": float(not run.summary["stopped_by_cap"]), "round": run.summary["stop_round"]}
                yield {"partition": case, "strategy": data, **found, "pearson": pearson(psi, full.clients["value"])}


def preset(folder: Path) -> Iterator[Row]:
    """The test of the preset icml23, on the authors' rough values and on accurate ones."""
    job: dict[str, Any] = {"dataset": "mnist", "partition": "uni", "clients": 30, "rounds": 75, "lr": 0.002}
    job |= {"momentum": 0.9, "stream": {"slices": 250}, "noise": {"labels": 0.2}, "strategy": "sync", "model": "mlp"}
    rule = {"window": 15, "tested": 10, "guard": False, "normalise": False, "renormalise": False, "cap": 1}
    for run in runs(folder, "preset", **job, **_QUIET, sync=rule, sweep="sync.valuation=rough,sampled"):
        found = {"by_test": float(not run.summary["stopped_by_cap"]), "round": run.summary["stop_round"]}
        yield {"partition": "uni", "strategy": run.row()["strategy"], **found}


def cgsv(folder: Path) -> Iterator[Row]:
    """The default on the paper's network, seed by seed."""
    for run in runs(folder, "cgsv", dataset="mnist", partition="pow", strategy="cgsv", seeds=5, contributions=False):
        yield figures(run) | {"strategy": f"cgsv, seed {run.config['seed']}"}


def baselines(folder: Path) -> Iterator[Row]:
    """FedRAC's set-up."""
    job: dict[str, Any] = {"dataset": "cifar10", "model": "mlp", "mlp": {"hidden": [200, 200]}, "rounds": 30}
    job |= {"strategy": "fedavg,fedrac,fedsac,fedakd,aequa,fedce,iafl,assured,once", "partition": "pow,cla"}
    return map(figures, runs(folder, "baselines", **job, seeds=1, contributions=False))


if __name__ == "__main__":
    print_means([stopping, preset, cgsv, baselines])
