"""The time and memory of `fedfair share` at its usual limits: `python -m fedfair.experiments.share_speed`."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

_PARTIES, _COLUMNS = 10, 10
_JOBS = {
    "estimate": (100_000, "--label y"),
    "effect": (100_000, "--label y --treatment drug"),
    "models": (100_000, "--label y"),
    "synthetic": (10_000, ""),
    "experiments": (10_000, "--label y --rounds 10"),
}


def party(kind: str, rows: int, number: int) -> pd.DataFrame:
    """One party's made-up table."""
    rng, labels = np.random.default_rng([1, number]), np.random.default_rng(0).integers(_COLUMNS, size=rows)
    x = rng.normal(size=(rows, _COLUMNS))
    if kind == "models":
        return pd.DataFrame(softmax(x + number / 3 * np.eye(_COLUMNS)[labels], axis=1)).add_prefix("p").assign(y=labels)
    table = (
        pd.DataFrame(x + rng.normal(0, 0.5, _COLUMNS)).add_prefix("x").assign(y=x.sum(axis=1) + rng.normal(size=rows))
    )
    return table.assign(drug=rng.random(rows) < expit(x[:, 0])) if kind == "effect" else table


def main() -> None:
    """Print the whole command's seconds and peak memory, for each kind."""
    for kind, (rows, flags) in _JOBS.items():
        with TemporaryDirectory() as scratch:
            for number in range(_PARTIES):
                party(kind, rows, number).round(5).to_csv(Path(scratch, f"{number}.csv"), index=False)
            job = ["-m", "fedfair", "share", kind, scratch, *flags.split(), "--out", f"{scratch}/out"]
            began, process = perf_counter(), subprocess.Popen([sys.executable, *job], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            print(f"{kind}: {perf_counter() - began:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB, exit {status}", flush=True)


if __name__ == "__main__":
    main()
