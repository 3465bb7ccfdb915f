"""The benchmark's own contender: whole rounds through the public API."""

from contextlib import suppress
from time import perf_counter
from typing import Any

import typer

import fedfair
from fedfair.config.sources import assignments

from .workloads import WORKLOADS, report


def main(workload: str, rounds: int, changes: list[str]) -> None:
    ends: list[float] = []

    def on_round(event: fedfair.Progress) -> None:
        ends.append(perf_counter())
        if event.round == rounds:
            raise KeyboardInterrupt  # the peers write no results either

    with suppress(KeyboardInterrupt):
        job: dict[str, Any] = WORKLOADS[workload].settings | {"rounds": 60, "eval_every": 0, "standalone": False}
        fedfair.run(**job, set=assignments(changes), on_round=on_round)
    report(ends)


if __name__ == "__main__":
    typer.run(main)
