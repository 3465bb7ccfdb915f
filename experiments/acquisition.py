"""The figures of docs/inf-acq.md: `python -m fedfair.experiments.acquisition [PART ...]`.

The parts are influence, neural, tables, unlabelled and federation; by default all. Means are over seeds 0 to
4, with 95% Student intervals. Defaults were chosen on seeds from 100.
"""

import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import product
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits

import fedfair
from fedfair.acquisition import methods
from fedfair.acquisition.clients import InfAcqClient
from fedfair.acquisition.influence import UNKNOWN, decisions, take_aim
from fedfair.acquisition.neural import Linearised
from fedfair.acquisition.outcome import compare
from fedfair.acquisition.problem import Problem, Purchase, Rows
from fedfair.acquisition.settings import AcquireSettings
from fedfair.acquisition.study import Study, prepare
from fedfair.data.tables import load_table
from fedfair.errors import unknown
from fedfair.metrics.gaps import gap, tally
from fedfair.metrics.intervals import interval
from fedfair.randomness import generator
from fedfair.training.models.building import build
from fedfair.vectors import Floats, Ints

SEEDS = range(5)
BUDGETS = {"compas": 0.05, "adult": 0.1, "german": 0.05}
LARGE_BUDGET = 0.35
Row = dict[str, Any]


def study_of(name: str, seed: int = 0) -> Study:
    settings = AcquireSettings.parse({"seed": seed})
    return prepare(load_table(name, settings), None, settings)


def influence() -> Iterator[Row]:
    """Estimated influence against refitting, for 200 training rows."""
    for name in BUDGETS:
        problem = study_of(name).problem
        rows = generator(0, "influence check").choice(len(problem.pool.labels), 200, replace=False)
        labels, aim = problem.pool.labels[rows], problem.aim(problem.model)
        assert aim is not None
        estimated = problem.influence(problem.model, aim)[rows, labels]
        true = methods.retrained_falls(problem, rows)[np.arange(len(rows)), labels]
        yield {"table": name, "Spearman": f"{spearmanr(estimated, true).statistic:.5f}"}


def neural() -> Iterator[Row]:
    """Gauss-Newton influence against training the mlp again from its first weights, for 50 rows."""
    for name in BUDGETS:
        problem = study_of(name).problem
        rows = generator(0, "neural check").permutation(len(problem.train.labels))[:1500]
        estimated, true = _neural_effects(_take(problem.train, rows), problem.privileged)
        yield {"table": name, "Spearman": f"{spearmanr(estimated, true).statistic:.3f}"}


def _neural_effects(rows: Rows, privileged: int | None, count: int = 50) -> tuple[Floats, list[float]]:
    first = build("mlp", rows.features.shape[1:], 2, seed=0)
    x, y = torch.as_tensor(rows.features), torch.as_tensor(rows.labels)

    def trained(copied: int | None) -> Linearised:
        # Whole batches, so that the copied row is the only difference between two runs.
        network, weights = deepcopy(first), 1.0 + (torch.arange(len(y)) == (-1 if copied is None else copied))
        optimiser = torch.optim.SGD(network.parameters(), lr=0.05, momentum=0.9)
        for _ in range(300):
            optimiser.zero_grad()
            losses = torch.nn.functional.cross_entropy(network(x), y, reduction="none")
            torch.autograd.backward(losses @ weights / len(y))
            optimiser.step()
        return Linearised(network, rows.features, favourable=1)

    base = trained(None)
    aim = take_aim(base.probabilities, rows.labels == 1, rows.groups, privileged, "demographic-parity")
    assert aim is not None
    pulls = base.pulls(aim.by_logit, np.ones(len(y)), InfAcqClient.Options().damping)
    tallies = (tally(trained(row).probabilities, rows.labels == 1, rows.groups) for row in range(count))
    return ((rows.labels - base.probabilities) * pulls)[:count], list(map(aim.contrast.value, tallies))


def tables() -> Iterator[Row]:
    """What each method buys on held-out rows. A swing is a seed whose whole interval is past zero."""
    for name, budget in BUDGETS.items():
        studies = [study_of(name, seed) for seed in SEEDS]
        cells = [(method, budget) for method in ("inf-acq", "one-shot", "random", "deepdiver")]
        for method, share in [*cells, ("inf-acq", LARGE_BUDGET), ("one-shot", LARGE_BUDGET)]:
            runs = pd.DataFrame([_acquired(study, method=method, budget=share) for study in studies])
            yield {
                "table": name,
                "method": method,
                "budget": f"{share:.0%}",
                "used": f"{runs['used'].mean():.1%}",
                **_change(runs["before"], runs["gap"], runs["accuracy_change"]),
                "swings": int((runs["lead_high"] < 0).sum()),
            }


def _acquired(study: Study, **settings: Any) -> Row:
    """The last point of the curve that `fedfair acquire` draws."""
    problem, rows = study.problem, study.held_out
    plan = replace(study, settings=study.settings.model_copy(update=settings)).purchase()
    models = problem.model, problem.refit(plan.rows, plan.appraisal, problem.model)
    before, after = (decisions(model.probabilities(rows.features)) for model in models)
    return compare(before, after, rows, problem.privileged, problem.metric, study.settings.seed) | {
        "before": gap(before, rows.labels == 1, rows.groups, problem.privileged),
        "used": len(plan.rows) / len(study.train),
    }


def unlabelled() -> Iterator[Row]:
    """Half the training rows become a pool without labels: the forecast against buying the real ones."""
    for name in ("compas", "adult"):
        runs = pd.DataFrame([_blind_purchase(study_of(name, seed), budget=0.3) for seed in SEEDS])
        yield {"table": name} | {str(key): _mean(values) for key, values in runs.items()}


def _blind_purchase(study: Study, budget: float) -> Row:
    whole = study.problem.train
    order = generator(study.settings.seed, "pool").permutation(len(whole.labels))
    train, pool = (_take(whole, rows) for rows in np.array_split(order, 2))
    problem = replace(study.problem, train=train, pool=pool._replace(labels=np.full_like(pool.labels, UNKNOWN)))
    plan = methods.inf_acq(problem, int(budget * len(train.labels)))
    kept = pool.labels[plan.rows] == plan.appraisal.labels
    bought = plan._replace(appraisal=plan.appraisal._replace(chances=kept.astype(float)))
    plans = {"before": methods.one_shot(problem, 0), "forecast": plan, "real": bought}
    shares = {"labels bought": len(kept) / len(train.labels), "rows kept": kept.sum() / len(train.labels)}
    return {key: _held_out_gap(problem, each, study.held_out) for key, each in plans.items()} | shares


def _take(rows: Rows, wanted: Ints) -> Rows:
    return Rows(rows.features[wanted], rows.labels[wanted], rows.groups[wanted])


def _held_out_gap(problem: Problem, plan: Purchase, rows: Rows) -> float:
    chances = problem.refit(plan.rows, plan.appraisal, problem.model).probabilities(rows.features)
    return gap(decisions(chances), rows.labels == 1, rows.groups, problem.privileged)


def federation() -> Iterator[Row]:
    """Five clients, against honest ones that start from the same rows."""
    for name, (strategy, partition) in product(("compas", "adult"), (("fedavg", "uni"), ("cgsv", "pow"))):
        shared = {"dataset": name, "strategy": strategy, "partition": partition}
        honest = _federated(client="honest", **shared)
        cells = [("random-acq", BUDGETS[name]), ("inf-acq", BUDGETS[name]), ("inf-acq", LARGE_BUDGET)]
        for client, budget in cells:
            runs = _federated(client=client, budget=budget, **shared)
            yield {
                **shared,
                "client": client,
                "budget": f"{budget:.0%}",
                "used": f"{runs['used'].mean():.1%}",
                **_change(honest["gap"], runs["gap"], runs["mean"] - honest["mean"]),
                "highest gap": f"{runs['gap'].max():+.3f}",
            }


def _federated(**settings: Any) -> pd.DataFrame:
    settings |= {"clients": 5, "pool_share": 0.4, "standalone": False, "eval_every": 0, "workers": 1}
    with TemporaryDirectory() as folder:
        results = fedfair.compare(out=folder, seeds=len(SEEDS), **settings)
    totals = [run.clients.sum(numeric_only=True) for run in results.runs]
    return results.table.assign(used=[total.get("acquired", 0) / total["size"] for total in totals])


def _change(before: pd.Series, after: pd.Series, accuracy: pd.Series) -> Row:
    """A gap that has swung the other way counts as not removed."""
    return {
        "before": _mean(before),
        "after": _mean(after),
        "removed": f"{1 - after.abs().mean() / before.abs().mean():.0%}",
        "accuracy, points": _mean(100 * accuracy, digits=1),
    }


def _mean(values: pd.Series, digits: int = 3) -> str:
    mean, half_width = interval(values)
    return f"{mean:+.{digits}f} ± {half_width:.{digits}f}"


PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    part.__name__: part for part in (influence, neural, tables, unlabelled, federation)
}


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    for name in names or PARTS:
        if name not in PARTS:
            sys.exit(str(unknown("part", name, PARTS)))
        with threadpool_limits(1):
            print(f"{PARTS[name].__doc__}\n{pd.DataFrame(PARTS[name]()).to_string(index=False)}\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
