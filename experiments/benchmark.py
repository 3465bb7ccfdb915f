"""fedfair against a plain PyTorch loop, stock Flower on Ray, pfl and BlazeFL. See docs/performance.md.

    python -m fedfair.experiments.benchmark [PART ...]

It needs a quiet machine. A peer that is not installed is left out. Each contender runs in a process of its own,
in turn, and nobody scores a model in a timed round.
"""

import json
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import Annotated, NamedTuple

import numpy as np
import torch
import typer
from torch.utils.flop_counter import FlopCounterMode

from fedfair import shapley_values
from fedfair.data.split import split
from fedfair.errors import unknown
from fedfair.simulation.plans import plan_run

from .timing.watching import watched
from .timing.workloads import WORKLOADS, shard, train

_WARM_UP = 1
_HEAD = "| | Median round | Range | Against the first | Peak memory |"
_REAL = {"mnist": "mnist", "cifar": "cifar10"}
"""The data sets whose default job is 60 rounds of these workloads."""


class Terms(NamedTuple):
    rounds: int
    repeats: int
    device: str
    blazefl: str
    """The Python that has BlazeFL, if any."""


def matrix_peak() -> float:
    """The machine's best rate in a float32 matrix product, in operations a second."""
    square = torch.rand(2048, 2048)
    return 2 * 2048**3 / min(repeat(lambda: square @ square, number=1, repeat=10))


def race(workload: str, contenders: Mapping[str, list[str]], terms: Terms, least: float | None = None) -> float:
    """Print each contender's rounds, and return the fastest peer's.

    `least` is how long a round's arithmetic takes at the matrix-product peak.
    """
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    memory = dict.fromkeys(contenders, 0)
    for _ in range(terms.repeats):  # taking turns evens out a machine that speeds up or slows down
        for name, (module, *rest) in contenders.items():
            command = ["-m", f"{__package__}.timing.timed_{module}", workload, str(terms.rounds + _WARM_UP), *rest]
            with watched(*command, python=terms.blazefl if module == "blazefl" else sys.executable) as run:
                # Flower exits with 0 even when its clients failed, but then this file is missing.
                ends = json.loads((run.folder / "times.json").read_text())
            seconds[name] += [later - earlier for earlier, later in pairwise(ends[_WARM_UP - 1 :])]
            memory[name] = max(memory[name], run.peak)
    print(_HEAD + " Share of peak |" * bool(least), "|---" * (5 + bool(least)) + "|", sep="\n")
    first = median(next(iter(seconds.values())))
    for name, times in seconds.items():
        cells = [name, f"{median(times):.3f} s", f"{min(times):.3f}–{max(times):.3f}", f"{median(times) / first:.2f}×"]
        cells += [f"{memory[name] / 1e9:.2f} GB", *([f"{least / median(times):.0%}"] if least else [])]
        print(f"| {' | '.join(cells)} |", flush=True)
    return min((median(seconds[name]) for name, own in contenders.items() if own[0] != "fedfair"), default=np.nan)


def contenders_for(workload: str, shards: str, terms: Terms) -> dict[str, list[str]]:
    """Each one's module and arguments. Only the plain loop is raced on a GPU."""
    rule = "cgsv" if workload == "mnist" else "fedavg"
    ours = ["fedfair", f"strategy={rule}", f"device={terms.device}"]
    found = {f"fedfair, {rule}": ours}
    if workload == "mnist":
        found["fedfair, the peers' module"] = [*ours, f"model={__package__}.timing.workloads:PaperMnist"]
    found["Plain loop"] = ["plain", shards, "--device", terms.device]
    optional = {
        "fedfair on Ray": (workload in ("mnist", "mlp") and find_spec("ray"), [*ours, "runtime=ray"]),
        "Flower on Ray": (find_spec("ray"), ["flower", shards]),
        "pfl": (find_spec("pfl"), ["pfl", shards]),
        "BlazeFL": (terms.blazefl, ["blazefl", shards]),
    }
    return found | {name: own for name, (is_here, own) in optional.items() if is_here and terms.device == "cpu"}


def against_peers(workload: str, terms: Terms, peak: float) -> None:
    title, network, settings = WORKLOADS[workload]
    print(f"\n{title}\n")
    plan = plan_run(settings)
    with TemporaryDirectory() as folder:
        for client, own in enumerate(split(plan.dataset, plan.configs[0]).shards):
            np.save(Path(folder, f"x{client}.npy"), np.ascontiguousarray(own.data.x))
            np.save(Path(folder, f"y{client}.npy"), own.data.y)
        x, y = shard(Path(folder), 0)
        with FlopCounterMode(display=False) as counter:
            train(network(), x, y, settings)
        least = counter.get_total_flops() / len(y) * settings["examples"] / peak if terms.device == "cpu" else None
        fastest = race(workload, contenders_for(workload, folder, terms), terms, least)
    if workload in _REAL and terms.device == "cpu":
        to_a_result(_REAL[workload], 60 * fastest)


def to_a_result(dataset: str, theirs: float) -> None:
    """The whole command under `once`, against nothing but a peer's rounds, which take `theirs` seconds."""
    flags = f"run --dataset {dataset} --strategy once --no-standalone --set contributions=false --device cpu --out run"
    with watched("-m", "fedfair", *flags.split()) as run:
        best = json.loads((run.folder / "run" / "summary.json").read_text())["max"]
    print(f"\nonce reaches {best:.1%} in {run.seconds:.1f} s and {run.peak / 1e9:.2f} GB: {theirs / run.seconds:.1f}×")


def rules(terms: Terms) -> None:
    for clients in (10, 100):
        print(f"\nMNIST CNN, {clients} clients who share 6,000 examples; sync is in its valuation stage\n")
        names = ("fedavg", "cgsv", "sync")
        race("mnist", {name: ["fedfair", f"strategy={name}", f"clients={clients}"] for name in names}, terms)


def exact_values() -> None:
    rng = np.random.default_rng(0)
    updates, coalitions = rng.standard_normal((20, 100_000), dtype=np.float32), rng.random((500, 20)) < 0.5
    whole = updates.sum(axis=0) / np.linalg.norm(updates.sum(axis=0))

    def by_summing() -> list[object]:
        return [(total := updates[members].sum(axis=0)) @ whole / np.linalg.norm(total) for members in coalitions]

    theirs = median(repeat(by_summing, number=1, repeat=3)) * 2**20 / len(coalitions)
    ours = median(repeat(lambda: shapley_values(updates, method="exact"), number=1, repeat=5))
    print(f"\nExact values, 20 × 100,000: {ours:.3f} s, against {theirs:.0f} s by summing: {theirs / ours:,.0f}×")


def main(
    parts: Annotated[list[str] | None, typer.Argument()] = None,
    rounds: int = 4,
    repeats: int = 2,
    device: str = "cpu",
    blazefl: Annotated[str, typer.Option(help="A Python that has blazefl and this package; best free-threaded.")] = "",
) -> None:
    """Time the parts mnist, cifar, logistic, mlp, uneven, rules and exact; by default all."""
    terms = Terms(rounds, repeats, device, blazefl)
    known = [*WORKLOADS, "rules", "exact"]
    for part in set(parts or ()) - set(known):
        raise typer.BadParameter(str(unknown("part", part, known)))
    print(f"Matrix-product peak: {(peak := matrix_peak()) / 1e9:.0f} GFLOP/s")
    for part in parts or known:
        if part in WORKLOADS:
            against_peers(part, terms, peak)
        elif part == "rules":
            rules(terms)
        else:
            exact_values()


if __name__ == "__main__":
    typer.run(main)
