"""The figures of docs/rewards.md: `python -m fedfair.experiments.rewards FOLDER [PART ...]`.

Results are kept in FOLDER, so it can be stopped and started again. It may be the folder of `experiments.valuation`.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any

import pandas as pd

import fedfair
from fedfair.data.partitions import CASES
from fedfair.metrics.intervals import interval
from fedfair.metrics.summary import pearson

from .valuation import MNIST, Row, values

_OURS = "once,assured"
_DEVIATIONS: dict[str, dict[str, Any]] = {
    **{kind: {"mix": ["honest", "honest", kind]} for kind in ("replayer", "inflater", "duplicator", "impostor")},
    "identities": {"identities": 3, "poser": 2},
}


def runs(folder: Path, name: str, **job: Any) -> list[fedfair.Run]:
    """A comparison's runs, made now or earlier."""
    return fedfair.compare(**job, tune=False, out=folder / f"rewards-{name}", resume=True).runs


def figures(run: fedfair.Run) -> Row:
    """What the papers report, and what was seen on the way."""
    clients, row = run.clients, run.row()
    found = {key: row[key] for key in ("strategy", "partition", "pearson")}
    found |= {key: 100 * row[key] for key in ("max", "mean", "min_gain", "online_mean")}
    return found | {"seen_above": 100 * (clients["seen"] - clients["score"]).max()}


def mnist(folder: Path) -> Iterator[Row]:
    """The paper's network and partitions."""
    return map(figures, runs(folder, "mnist", dataset="mnist", partition="pow,cla", strategy=_OURS))


def cifar(folder: Path) -> Iterator[Row]:
    """The CNN is slow, so it has one seed. Alone, it is far below each member's own ridge model."""
    job: dict[str, Any] = {"dataset": "cifar10", "contributions": False}
    yield from map(figures, runs(folder, "cifar", **job, partition="pow,cla", strategy="once", model="logistic"))
    yield from map(figures, runs(folder, "cifar-cnn", **job, partition="pow", strategy="assured,fedavg", seeds=1))


def cases(folder: Path) -> Iterator[Row]:
    """Rewards against the values that retraining gives."""
    for run in runs(folder, "cases", **MNIST, partition=list(CASES), strategy=f"{_OURS},fedavg", contributions=False):
        true = values(folder, "retrain", **MNIST, partition=run.config["partition"], seed=run.config["seed"])
        yield figures(run) | {"truth": pearson(true, run.clients["score"])}


def cheats(folder: Path) -> Iterator[Row]:
    """What the third-smallest of ten members earns by deviating, and the part of the gain that nothing true gets."""
    job: dict[str, Any] = MNIST | {"strategy": _OURS, "contributions": False}
    for name, how in _DEVIATIONS.items():
        for run in runs(folder, name, **job, **how, partition="pow", standalone=False):
            yield {"strategy": run.row()["strategy"], "partition": name, "earned": 100 * run.clients["deviation"][2]}
    edges = [0, 600, 1_200, 1_208, *range(1_808, 6_009, 600)]
    job |= {"partition": list(starmap(range, pairwise(edges))), "folds": 1, "against_honesty": False}
    for run in runs(folder, "nothing", **job, mix="free-rider,label-flipper"):
        parts = (run.clients["seen"] - run.clients["standalone"]) / (run.summary["max"] - run.clients["standalone"])
        for name, part in zip(("noise", "flipped labels", "8 rows"), parts, strict=False):
            yield {"strategy": run.row()["strategy"], "partition": name, "part": max(0, part)}


def print_means(parts: Sequence[Callable[[Path], Iterator[Row]]]) -> None:
    """Print the means over seeds, with their 95% intervals, of the parts that the command line names, or of all."""
    folder, *names = sys.argv[1:]
    for part in [each for each in parts if each.__name__ in names or not names]:
        found = pd.DataFrame(part(Path(folder))).groupby(["partition", "strategy"], sort=False)
        print(found.agg(_with_interval).to_csv(sep="|"), flush=True)


def _with_interval(values: pd.Series) -> str:
    return "{:.3f} ±{:.3f}".format(*interval(values))


if __name__ == "__main__":
    print_means([mnist, cases, cheats, cifar])
