"""fedfair against a plain PyTorch loop, stock Flower on Ray, and pfl. See docs/performance.md.

    python -m fedfair.experiments.benchmark [PART ...]

It needs a quiet machine. A peer that is not installed is left out. Each contender runs in a process of its own,
in turn, and nobody scores a model in a timed round.
"""

import json
from collections.abc import Mapping
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import Annotated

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

Contenders = Mapping[str, list[str]]
_WARM_UP = 1
_HEAD = "| | Median round | Range | Against the first | Peak memory |"


def matrix_peak() -> float:
    """The machine's best rate in a float32 matrix product, in operations a second."""
    square = torch.rand(2048, 2048)
    return 2 * 2048**3 / min(repeat(lambda: square @ square, number=1, repeat=10))


def race(workload: str, contenders: Contenders, rounds: int, repeats: int, least: float | None = None) -> None:
    """Print each contender's rounds. `least` is how long a round's arithmetic takes at the matrix-product peak."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    memory = dict.fromkeys(contenders, 0)
    for _ in range(repeats):  # taking turns evens out a machine that speeds up or slows down
        for name, (module, *rest) in contenders.items():
            with watched("-m", f"{__package__}.timing.timed_{module}", workload, str(rounds + _WARM_UP), *rest) as run:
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


def against_peers(workload: str, rounds: int, repeats: int, peak: float, device: str) -> None:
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
        least = counter.get_total_flops() / len(y) * settings["examples"] / peak
        contenders = {"fedfair, fedavg": ["fedfair", "strategy=fedavg"]}
        if workload == "mnist":
            contenders = {"fedfair, cgsv": ["fedfair", "strategy=cgsv"]}
            contenders["fedfair, cgsv, the peers' module"] = [
                "fedfair",
                f"model={__package__}.timing.workloads:PaperMnist",
            ]
        contenders = {name: [*own, f"device={device}"] for name, own in contenders.items()}
        contenders["Plain loop"] = ["plain", folder, "--device", device]
        if device != "cpu":
            race(workload, contenders, rounds, repeats)
            return
        if find_spec("ray"):
            contenders["Flower, 1 CPU a client"] = ["flower", folder, "1"]
        if find_spec("ray") and workload == "mnist":
            contenders["Flower, its default 2 CPUs"] = ["flower", folder, "2"]
        if find_spec("pfl"):
            contenders["pfl"] = ["pfl", folder]
        race(workload, contenders, rounds, repeats, least)


def rules(rounds: int, repeats: int) -> None:
    for clients in (10, 100):
        print(f"\nMNIST CNN, {clients} clients who share 6,000 examples; sync is in its valuation stage\n")
        names = ("fedavg", "cgsv", "sync")
        race("mnist", {name: ["fedfair", f"strategy={name}", f"clients={clients}"] for name in names}, rounds, repeats)


def exact_values() -> None:
    rng = np.random.default_rng(0)
    updates, coalitions = rng.standard_normal((20, 100_000), dtype=np.float32), rng.random((500, 20)) < 0.5
    whole = updates.sum(axis=0) / np.linalg.norm(updates.sum(axis=0))

    def by_summing() -> list[float]:
        return [(total := updates[members].sum(axis=0)) @ whole / np.linalg.norm(total) for members in coalitions]

    theirs = median(repeat(by_summing, number=1, repeat=3)) * 2**20 / len(coalitions)
    ours = median(repeat(lambda: shapley_values(updates, method="exact"), number=1, repeat=5))
    print(f"\nExact values, 20 × 100,000: {ours:.3f} s, against {theirs:.0f} s by summing: {theirs / ours:,.0f}×")


def main(
    parts: Annotated[list[str] | None, typer.Argument()] = None, rounds: int = 4, repeats: int = 2, device: str = "cpu"
) -> None:
    """Time the parts mnist, cifar, logistic, mlp, uneven, rules and exact; by default all."""
    known = [*WORKLOADS, "rules", "exact"]
    for part in set(parts or ()) - set(known):
        raise typer.BadParameter(str(unknown("part", part, known)))
    print(f"Matrix-product peak: {(peak := matrix_peak()) / 1e9:.0f} GFLOP/s")
    for part in parts or known:
        if part in WORKLOADS:
            against_peers(part, rounds, repeats, peak, device)
        elif part == "rules":
            rules(2 * rounds, repeats)
        else:
            exact_values()


if __name__ == "__main__":
    typer.run(main)
