"""What runs the cells of the preset qdb24: one method on one table, for each of the paper's figures and tables.

Rows are ranked on the training rows and judged on held-out ones. Times are CPU seconds on one thread.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from statistics import median
from time import thread_time
from typing import Any

import numpy as np
from pydantic import PositiveInt
from threadpoolctl import threadpool_limits

from fedfair.acquisition.coverage import uncovered_patterns
from fedfair.acquisition.influence import decisions
from fedfair.acquisition.methods import retrained_falls
from fedfair.acquisition.problem import Purchase, Rows
from fedfair.acquisition.settings import AcquireSettings
from fedfair.acquisition.study import Study, prepare
from fedfair.data.tables import Table, load_table
from fedfair.metrics.gaps import gap
from fedfair.randomness import generator

Figures = dict[str, Any]

BUDGETS = (0, 1, 2, 3, 4, 5, 7, 10, 15, 20, 25, 30, 35, 40)
SIZES = (20, 40, 60, 80, 100)
"""Both in percent of the training rows."""
_ONLINE_BUDGET = 0.05
_OF_FEDERATIONS = ("workers", "device", "runtime")


class Options(AcquireSettings):
    dataset: str
    thresholds: tuple[tuple[PositiveInt, PositiveInt], ...] = ()
    """Figure 2: each τ, with the rows that every method may acquire for it."""
    timed_coverage: PositiveInt | None = None
    """The τ of Table 2; by default `coverage`."""
    refits: PositiveInt = 100
    """The refits that are timed, to work out the time of one for every row."""


class Acquiring:
    """The runs on one table."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.options = Options.parse({key: value for key, value in settings.items() if key not in _OF_FEDERATIONS})

    @cached_property
    def table(self) -> Table:
        return load_table(self.options.dataset, self.options, data_dir=self.options.data_dir)

    def load(self) -> None:
        _ = self.table

    def __call__(self, method: str, seed: int) -> Figures:
        options = self.options
        with threadpool_limits(1):
            study = prepare(self.table, None, Options.parse(dict(options) | {"method": method, "seed": seed}))
            if method == "retrain":
                return _retraining(study, options.refits)
            timed = _with(study, coverage=options.timed_coverage or options.coverage)
            # `replace` makes a problem that has no fitted model yet.
            return {
                "budget": _by_budget(study),
                "threshold": {str(tau): _at_threshold(study, tau, rows) for tau, rows in options.thresholds},
                "offline_seconds": cpu_seconds(lambda: replace(timed, problem=replace(timed.problem)).purchase(), 3),
                "online_seconds": {str(size): _online_seconds(study, size / 100) for size in SIZES},
            }


def _with(study: Study, **changes: object) -> Study:
    return replace(study, settings=study.settings.model_copy(update=changes))


def _outcome(study: Study, plan: Purchase, count: int) -> Figures:
    """What the first `count` rows of a plan do to the held-out rows."""
    problem, (features, labels, groups) = study.problem, study.held_out
    first = np.arange(min(count, len(plan.rows)))
    chances = problem.refit(plan.rows[first], plan.appraisal.take(first), problem.model).probabilities(features)
    decided = decisions(chances)
    return {
        "gap": gap(decided, labels == 1, groups, problem.privileged, problem.metric),
        "soft_gap": gap(chances, labels == 1, groups, problem.privileged, problem.metric),
        "accuracy": float((decided == labels).mean()),
        "used": len(first) / len(study.train),
    }


def _by_budget(study: Study) -> Figures:
    """Figure 1. The start of a plan does not depend on the budget, so one plan serves for all."""
    plan = _with(study, budget=BUDGETS[-1] / 100).purchase()
    points = {str(share): _outcome(study, plan, share * len(study.train) // 100) for share in BUDGETS}
    before = points["0"]["soft_gap"]
    return {
        share: point | {"removed": 1 - abs(point["soft_gap"] / before) if before else None}
        for share, point in points.items()
    }


def _at_threshold(study: Study, threshold: int, rows: int) -> Figures:
    """Figure 2 and, for deepdiver, Table 1."""
    figures = _outcome(study, _with(study, coverage=threshold, budget=rows / len(study.train)).purchase(), rows)
    if study.settings.method != "deepdiver":
        return figures
    counts = uncovered_patterns(study.attributes()[0], threshold).values()
    return figures | {"patterns": len(counts), "short": sum(threshold - count for count in counts)}


def _retraining(study: Study, refits: int) -> Figures:
    """Table 2: refitting for every row is timed on a sample, as each refit costs the same."""
    total = len(study.train)
    rows = generator(study.settings.seed, "timed refits").permutation(total)[:refits]
    _ = study.problem.model
    seconds = cpu_seconds(partial(retrained_falls, study.problem, rows)) * total / len(rows)
    notes = [f"Timed on {len(rows):,} refits, each from the first model's weights, and scaled to one a row."]
    return {"offline_seconds": seconds, "notes": notes if len(rows) < total else []}


def _online_seconds(study: Study, share: float) -> float:
    """Figure 3: choosing rows, refitting and measuring, once a model is fitted to a share of the training rows."""
    order, whole = generator(study.settings.seed, "smaller table").permutation(len(study.train)), study.problem.train
    kept = order[: int(share * len(order))]
    rows = Rows(whole.features[kept], whole.labels[kept], whole.groups[kept])
    problem = replace(study.problem, train=rows, pool=rows)
    smaller = replace(study, train=study.train[kept], candidates=study.train[kept], problem=problem)
    smaller = _with(smaller, budget=_ONLINE_BUDGET, coverage=max(1, round(share * study.coverage)))
    _ = problem.model
    return cpu_seconds(lambda: _outcome(smaller, smaller.purchase(), smaller.budget))


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time that `work` takes on this thread."""
    times = []
    for _ in range(repeats):
        began = thread_time()
        work()
        times.append(thread_time() - began)
    return median(times)
