"""The figures of docs/privacy.md: `python -m fedfair.experiments.privacy FOLDER`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .rewards import print_means, runs
from .valuation import Row


def adult(folder: Path) -> Iterator[Row]:
    """Accuracy against ε, with five sites of unequal size."""
    job: dict[str, Any] = {"dataset": "adult", "clients": 5, "strategy": "once,fedavg", "standalone": False}
    for epsilon in (None, 8, 3, 1, 0.3):
        for run in runs(folder, f"privacy-{epsilon}", **job, epsilon=epsilon, contributions=False, eval_every=0):
            scores = {key: 100 * run.summary[key] for key in ("max", "mean")}
            yield {"partition": f"ε = {epsilon}", "strategy": run.row()["strategy"], **scores}


if __name__ == "__main__":
    print_means([adult])
