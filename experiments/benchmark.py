"""A `cgsv` round of fedfair against a FedAvg round of stock Flower on Ray, on the NeurIPS'21 MNIST work.

    python -m fedfair.experiments.benchmark

It needs the extras `ray` and `dev`, and a quiet machine. Each contender runs in a process of its own, one after
the other, on the same images, network, batch size and number of steps. Nobody scores a model in a timed round.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import psutil
import typer

from fedfair.data.download import data_folder

_WARM_UP = 2
_DEADLINE_SECONDS = 900
# Flower and Ray call out unless they are told not to.
_OFFLINE = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_CONTENDERS = {
    "fedfair, cgsv": ["timed_fedfair"],
    "Flower on Ray, its default 2 CPUs a client": ["timed_flower", "2"],
    "Flower on Ray, 1 CPU a client": ["timed_flower", "1"],
}


def measure(contender: list[str], dataset: str, rounds: int) -> tuple[list[float], int]:
    """A contender's seconds for each round after the warm-up, and the peak memory of its processes in bytes."""
    with TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray probes for a cloud's metadata service
        environment = os.environ | _OFFLINE | {"HOME": scratch, "FEDFAIR_DATA": str(data_folder(None).resolve())}
        module, *arguments = contender
        command = [sys.executable, "-m", f"fedfair.experiments.{module}", dataset, str(rounds + _WARM_UP), *arguments]
        with (home / "log").open("w") as log:
            process = psutil.Popen(command, cwd=home, env=environment, stdout=log, stderr=subprocess.STDOUT)
            peak = _watch(process)
        # Flower exits with 0 even when its clients failed, so judge by the result.
        if not (home / "times.json").exists():
            raise RuntimeError(f"{module} did not finish:\n{(home / 'log').read_text()[-3000:]}")
        ends = json.loads((home / "times.json").read_text())
    return [later - earlier for earlier, later in pairwise(ends[_WARM_UP - 1 :])], peak


def _watch(process: psutil.Popen) -> int:
    """Wait for `process`, leave none of its children behind, and return their peak resident memory together."""
    peak, deadline, family = 0, perf_counter() + _DEADLINE_SECONDS, {psutil.Process(process.pid)}
    try:
        while process.poll() is None and perf_counter() < deadline:
            with suppress(psutil.NoSuchProcess):
                alive = [process, *process.children(recursive=True)]
                family.update(alive)
                peak = max(peak, sum(each.memory_info().rss for each in alive))
            sleep(0.25)
    finally:
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    return peak


def main(dataset: str = "mnist", rounds: int = 10, repeats: int = 2) -> None:
    """Print each contender's median round, its ratio to fedfair's, and its peak memory."""
    seconds: dict[str, list[float]] = {name: [] for name in _CONTENDERS}
    memory = dict.fromkeys(_CONTENDERS, 0)
    for _ in range(repeats):  # taking turns evens out a machine that speeds up or slows down
        for name, contender in _CONTENDERS.items():
            times, peak = measure(contender, dataset, rounds)
            seconds[name] += times
            memory[name] = max(memory[name], peak)
    ours = median(next(iter(seconds.values())))
    print("| | Median round | Range | Against fedfair | Peak memory |\n|---|---|---|---|---|")
    for name, times in seconds.items():
        print(
            f"| {name} | {median(times):.2f} s | {min(times):.2f}–{max(times):.2f} s "
            f"| {median(times) / ours:.1f}× | {memory[name] / 1e9:.2f} GB |"
        )


if __name__ == "__main__":
    typer.run(main)
