"""The figures of docs/valuation.md: `python -m fedfair.experiments.valuation FOLDER [PART ...]`.

Results are kept in FOLDER, so it can be stopped and started again.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import fedfair
from fedfair.data.partitions import CASES
from fedfair.metrics.summary import pearson

SEEDS = range(3)
MNIST = {"dataset": "mnist", "model": "mlp", "rounds": 30}
_RULES: dict[str, dict[str, Any]] = {
    **{f"cgsv, {name}": {"cgsv": {"valuation": name}} for name in ("cosine", "exact", "dot", "loo", "accuracy")},
    **{name: {"strategy": name} for name in ("sync", "cffl", "eci", "gog", "eu", "shapfed", "dw")},
}
Row = dict[str, Any]


def values(folder: Path, method: str, **job: Any) -> pd.Series:
    """The members' values, found now or earlier."""
    name = "-".join(map(str, [method, *job.values()])).replace(":", "-")
    return fedfair.value(**job, method=method, out=folder / name, resume=True).clients["value"]


def truth(folder: Path) -> Iterator[Row]:
    """The summary game against retraining, on MNIST."""
    for case in CASES:
        for seed in SEEDS:
            true, quick = (values(folder, each, **MNIST, partition=case, seed=seed) for each in ("retrain", "summary"))
            yield {"valuation": "value --method summary", "case": case, "pearson": pearson(true, quick)}
            if case == "maverick":
                ranks = [int(each.rank(ascending=False).iloc[-1]) for each in (true, quick)]
                print(f"Seed {seed}: the maverick ranks {ranks[0]} by retraining, and {ranks[1]} by summaries.")


def rules(folder: Path) -> Iterator[Row]:
    """Every other valuation against retraining, on MNIST."""
    quiet: dict[str, Any] = {"standalone": False, "contributions": False, "tune": False, "eval_every": 0}
    for case in CASES:
        for seed in SEEDS:
            job: dict[str, Any] = MNIST | {"partition": case, "seed": seed}
            found = {
                f"value --method summary --solution {solution}": values(folder, "summary", **job, solution=solution)
                for solution in ("banzhaf", "least-core", "leave-one-out")
            }
            for name, rule in _RULES.items():
                out = folder / f"{name.replace(', ', '-')}-{case}-{seed}"
                found[name] = (clients := fedfair.run(**job, **quiet, **rule, out=out, resume=True).clients)["value"]
                if name == "cgsv, cosine":
                    found |= {f"the column {column}": clients[column] for column in ("shapley", "leave_one_out")}
            true = values(folder, "retrain", **job)
            yield from ({"valuation": name, "case": case, "pearson": pearson(true, own)} for name, own in found.items())


def cifar(folder: Path) -> Iterator[Row]:
    """The summary game against retraining a CNN."""
    for case in CASES:
        job = {"dataset": "cifar10", "model": "cnn", "rounds": 20, "partition": case}
        agreement = pearson(values(folder, "retrain", **job), values(folder, "summary", **job))
        yield {"valuation": "CIFAR-10, cnn", "case": case, "pearson": agreement}


def adult(folder: Path) -> Iterator[Row]:
    """The same on a table with natural sites."""
    for seed in SEEDS:
        job = {"dataset": "adult", "partition": "column:occupation", "seed": seed}
        agreement = pearson(values(folder, "retrain", **job), values(folder, "summary", **job))
        yield {"valuation": "Adult", "case": "occupation", "pearson": agreement}


def main(folder: Path, parts: list[str]) -> None:
    """Print each part's Pearson correlations: the mean over seeds, and the lowest."""
    for part in [each for each in (truth, rules, cifar, adult) if each.__name__ in parts or not parts]:
        found = pd.DataFrame(part(folder)).groupby(["valuation", "case"], sort=False)["pearson"]
        cells = found.agg(lambda own: f"{own.mean():.2f} ({own.min():.2f})").unstack(sort=False)
        cells["mean"] = found.mean().groupby("valuation").mean().round(2)
        print(cells.to_csv(sep="|"), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
