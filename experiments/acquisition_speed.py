"""The speed of Inf-acq: `python -m fedfair.experiments.acquisition_speed`. It needs scikit-learn.

Times are CPU seconds on one thread. Memory is the peak that is allocated beyond the input matrix.
"""

import tracemalloc
from dataclasses import replace
from functools import partial

from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from fedfair.acquisition import methods
from fedfair.acquisition.coverage import uncovered_patterns
from fedfair.acquisition.problem import Problem, Rows
from fedfair.acquisition.settings import AcquireSettings
from fedfair.acquisition.study import Study, prepare
from fedfair.data.tables import load_table
from fedfair.randomness import generator

from .qdb24 import cpu_seconds


def fit_and_rank(rows: Rows, privileged: int | None) -> None:
    methods.one_shot(Problem(rows, rows, privileged), len(rows.labels))


def against_scikit_learn(adult: Study) -> None:
    rows = adult.problem.train
    ours = cpu_seconds(lambda: fit_and_rank(rows, adult.problem.privileged), 7)
    print("Adult, {:,} × {}: fit and rank every row".format(*rows.features.shape), f"{ours:.3f} s")
    for solver in ("lbfgs", "newton-cholesky"):
        theirs = cpu_seconds(partial(LogisticRegression(solver=solver, max_iter=1000).fit, *rows[:2]), 7)
        print(f"  one scikit-learn fit by {solver} {theirs:.3f} s; ours takes {ours / theirs:.2f} times that")
    print(f"  inf-acq with a 10% budget {cpu_seconds(replace(adult, problem=replace(adult.problem)).purchase):.2f} s")


def growth(adult: Study) -> None:
    for count in (100_000, 1_000_000):
        drawn = generator(0, "benchmark").integers(len(adult.train), size=count)
        features, labels, groups = adult.problem.train
        work = partial(fit_and_rank, Rows(features[drawn], labels[drawn], groups[drawn]), adult.problem.privileged)
        took = cpu_seconds(work)
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"Adult resampled to {count:,} rows: fit and rank {took:.2f} s, {peak / 1e6:.0f} MB")


def deepdiver(name: str, study: Study) -> None:
    attributes, _ = study.attributes()
    found = len(uncovered_patterns(attributes, study.coverage))
    took = cpu_seconds(replace(study, settings=study.settings.model_copy(update={"method": "deepdiver"})).purchase)
    print(f"deepdiver on {name}, {attributes.shape[1]} attributes, τ {study.coverage}: {found:,} MUPs, {took:.2f} s")


def main() -> None:
    settings = AcquireSettings.parse({})
    studies = {name: prepare(load_table(name, settings), None, settings) for name in ("adult", "compas", "german")}
    with threadpool_limits(1):
        against_scikit_learn(studies["adult"])
        growth(studies["adult"])
        for name, study in studies.items():
            deepdiver(name, study)


if __name__ == "__main__":
    main()
