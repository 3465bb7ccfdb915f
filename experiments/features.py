"""Every feature's time and memory, at its usual size and at ten times that. See docs/performance.md.

    python -m fedfair.experiments.features [NAME ...]

It needs the extras dev and rl, and the data set mr.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from fedfair.errors import unknown

from .make_made_up_loans import make_loans
from .timing.watching import watched
from .timing.workloads import made_up

# What is left of a command once its imports are done is what the same call costs in Python.
_TIMED = """
import atexit, pathlib, time
import fedfair.{module}.api, fedfair.cli
began = time.perf_counter()
atexit.register(lambda: pathlib.Path("seconds").write_text(str(time.perf_counter() - began)))
fedfair.cli.main()
"""
_RUN = "run --dataset {data}/rows{n}.npz --model mlp --clients {n}0 --rounds 5 --no-standalone --eval-every 0"
_TABLE = "--label approved --sensitive sex --privileged male"
_STRATEGIES = "fedavg cgsv sync assured once qffl cffl eci dw rr eu gog iafl shapfed central fedprox krum"
_STRATEGIES += " fedrac fedsac fedakd aequa fedce"
FEATURES = {
    **{name: f"{_RUN} --strategy {name}" for name in _STRATEGIES.split()},
    **{f"valuation {name}": f"{_RUN} --set cgsv.valuation={name}" for name in ("auto", "pasf", "accuracy")},
    "a checkpoint each round": f"{_RUN} --set momentum=0.5 --set checkpoint_every=1e-9",
    **{
        f"acquire {name}": f"acquire {{data}}/loans{{n}}.csv {_TABLE} --method {name}"
        for name in ("inf-acq", "one-shot", "deepdiver")
    },
    **{f"acquire from {kind}": f"acquire {{data}}/loans{{n}}.{kind} {_TABLE}" for kind in ("xlsx", "parquet")},
    "a table": "run --dataset {data}/loans{n}.csv --label approved",
    "a private table": "run --dataset {data}/loans{n}.csv --label approved --strategy once --epsilon 3",
    "value": "value --dataset {data}/loans{n}.csv --label approved --partition column:site",
    "inf-acq client": f"run --dataset {{data}}/loans{{n}}.csv {_TABLE} --client inf-acq --rounds 8 --no-standalone",
    "cartpole": "run --dataset cartpole --rounds 2 --set rl.steps={n}00 --no-standalone --eval-every 0",
    "text": "run --dataset mr --examples {words} --rounds 2 --no-standalone --eval-every 0",
}
LARGEST = {
    "10,000 clients": "run --dataset {data}/rows10.npz --model logistic --clients 10000 --rounds 3 --eval-every 0",
    "10 ResNet-18s": (
        f"run --model {__package__}.timing.workloads:resnet18 --examples 320 --rounds 2 --no-standalone --eval-every 0 "
        "--set score_on=validation"
    ),
}


def timed(line: str) -> str:
    """The whole command's seconds, those after its imports, and its peak memory."""
    module = "acquisition" if line.startswith("acquire") else "simulation"
    with watched("-c", _TIMED.format(module=module), *line.split()) as run:
        return f"{run.seconds:.1f} s ({float((run.folder / 'seconds').read_text()):.1f} s), {run.peak / 1e9:.2f} GB"


def main(names: list[str]) -> None:
    for name in set(names) - {*FEATURES, *LARGEST}:
        sys.exit(str(unknown("feature", name, [*FEATURES, *LARGEST])))
    with TemporaryDirectory() as data:
        for n in (1, 10):
            np.savez(Path(data, f"rows{n}.npz"), **made_up(rows=6_000 * n, shape=(100,)))
            loans = pd.concat(map(make_loans, range(n)))
            loans.to_csv(Path(data, f"loans{n}.csv"), index=False)
            loans.to_excel(Path(data, f"loans{n}.xlsx"), index=False)
            loans.to_parquet(Path(data, f"loans{n}.parquet"))
        print("| Feature | Usual size | Ten times that |\n|---|---|---|")
        for name in names or [*FEATURES, *LARGEST]:
            lines = [FEATURES[name].format(data=data, n=n, words=800 * n) for n in (1, 10)] if name in FEATURES else []
            cells = list(map(timed, lines)) or ["", timed(LARGEST[name].format(data=data))]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
