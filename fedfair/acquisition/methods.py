"""The five ways to choose rows. Each returns a plan whose start does not depend on the budget."""

from math import ceil

import numpy as np

from fedfair.acquisition.coverage import fill_deficits, uncovered_patterns
from fedfair.acquisition.influence import SHARP, UNKNOWN, Aim, Appraisal, best_first, next_batch
from fedfair.acquisition.problem import Problem, Purchase, Stop
from fedfair.errors import InputError
from fedfair.metrics.gaps import tally
from fedfair.randomness import generator
from fedfair.vectors import Floats, Ints

MOST_RETRAINING = 2e9
"""The limit on refits × training rows × features: about a minute."""

_LARGEST_BATCH = 0.01  # of the training rows; influence is a local estimate
_PATIENCE = 10  # batches that fail to narrow the gap
_STRIDE = 0.4  # the share of the gap that a batch aims to close


def inf_acq(problem: Problem, budget: int, tolerance: float = 0.01) -> Purchase:
    """Acquire a small batch, refit and rank again, until the gap in decisions closes or nothing helps."""
    model, aim = problem.model, _first_aim(problem, SHARP)
    rows, worth = np.zeros(0, dtype=np.intp), np.zeros((3, 0))
    free = np.ones(len(problem.pool.labels), dtype=bool)
    prices = 1.0 if problem.prices is None else problem.prices
    largest = ceil(_LARGEST_BATCH * len(problem.train.labels))
    narrowest, kept, idle, crossed = aim.size, 0, 0, False
    while aim.size > tolerance and not crossed and len(rows) < budget and idle < _PATIENCE:
        appraisal = problem.appraise(problem.influence(model, aim))
        free &= prices <= problem.money - problem.cost(rows) + 1e-9
        batch = next_batch(appraisal.falls, free, _STRIDE * aim.size, min(largest, budget - len(rows)), prices)
        batch = problem.affordable(batch, problem.cost(rows))
        if not len(batch):
            break
        free[batch] = False
        rows, worth = np.append(rows, batch), np.hstack([worth, appraisal.take(batch)])
        model = problem.refit(rows, Appraisal(*worth), model)
        if (next_aim := problem.aim(model, SHARP)) is None:
            break
        crossed, aim = next_aim.contrast == aim.contrast.reversed(), next_aim
        # Rows count only once they have narrowed the gap, so a last batch that overshoots is given back.
        idle += 1
        if aim.size < narrowest:
            narrowest, kept, idle = aim.size, len(rows), 0
    stop: Stop = "closed" if crossed or narrowest <= tolerance else _why_spent(problem, rows[:kept], budget)
    return Purchase(rows[:kept], Appraisal(*worth[:, :kept]), stop)


def one_shot(problem: Problem, budget: int) -> Purchase:
    """The paper's Algorithm 1: rank once by influence, and spend the whole budget in that order."""
    return _in_order(problem, budget, problem.influence(problem.model, _first_aim(problem)))


def retrain(problem: Problem, budget: int) -> Purchase:
    """As `one_shot`, with each row's effect measured by refitting."""
    refits = len(problem.pool.labels) + np.count_nonzero(problem.pool.labels == UNKNOWN)
    rows, features = problem.train.features.shape
    if refits * rows * max(features, 20) > MOST_RETRAINING:
        raise InputError(
            f"The method retrain would need {refits:,} refits on {rows:,} rows of {features} features; its "
            f"limit here is {MOST_RETRAINING // (rows * max(features, 20)):,.0f}. Give --pool fewer rows, or "
            "use --method one-shot, which estimates the same ranking."
        )
    return _in_order(problem, budget, retrained_falls(problem, np.arange(len(problem.pool.labels))))


def retrained_falls(problem: Problem, rows: Ints) -> Floats:
    """The truth that `Problem.influence` estimates, for `rows` of the pool and the labels they may have."""
    contrast = _first_aim(problem).contrast
    features, labels, groups = problem.train
    before = contrast.value(tally(problem.model.probabilities(features), labels == 1, groups))
    falls = np.zeros((len(rows), 2))
    for place, row in enumerate(rows):
        for label in (0, 1) if problem.pool.labels[row] == UNKNOWN else (problem.pool.labels[row],):
            certain = Appraisal(np.zeros(1), np.full(1, float(label)), np.ones(1))
            model = problem.refit(np.array([row]), certain, problem.model)
            after = contrast.value(tally(model.probabilities(features), labels == 1, groups))
            falls[place, label] = before - after
    return falls


def at_random(problem: Problem, budget: int, seed: int) -> Purchase:
    """Draw uniformly, without replacement."""
    rows = problem.affordable(generator(seed, "random acquisition").permutation(len(problem.pool.labels))[:budget])
    return _whatever_the_label(problem, rows, _why_spent(problem, rows, budget))


def deepdiver(problem: Problem, budget: int, train: Ints, pool: Ints, threshold: int, seed: int) -> Purchase:
    """Fill the patterns with under `threshold` training rows. `train` and `pool` hold attributes as codes."""
    patterns = uncovered_patterns(train, threshold)
    deficits = {pattern: threshold - count for pattern, count in patterns.items()}
    rows, covered = fill_deficits(deficits, pool, budget, generator(seed, "deepdiver ties"))
    covered, rows = covered and problem.cost(rows) <= problem.money, problem.affordable(rows)
    stop: Stop = "covered" if covered else _why_spent(problem, rows, budget)
    return _whatever_the_label(problem, rows, stop)


def _first_aim(problem: Problem, sharpness: float = 1.0) -> Aim:
    aim = problem.aim(problem.model, sharpness)
    if aim is None:
        raise InputError(
            f"The {problem.metric} gap is undefined on the training rows: it needs two groups with the "
            "labels or favourable decisions that it counts. Choose another --metric, or add rows."
        )
    return aim


def _in_order(problem: Problem, budget: int, by_label: Floats) -> Purchase:
    appraisal = problem.appraise(by_label)
    prices = 1 if problem.prices is None else np.maximum(problem.prices, 1e-12)
    rows = problem.affordable(best_first(appraisal.falls / prices)[:budget])
    return Purchase(rows, appraisal.take(rows), _why_spent(problem, rows, budget))


def _whatever_the_label(problem: Problem, rows: Ints, stop: Stop) -> Purchase:
    """A plan that keeps every row it buys; an unknown label enters as the model's belief."""
    labels = problem.pool.labels[rows]
    chances = np.where(labels == UNKNOWN, problem.beliefs[rows], labels)
    by_label = problem.influence(problem.model, _first_aim(problem))[rows]
    if_known = np.where(labels == 1, by_label[:, 1], by_label[:, 0])
    falls = np.where(labels == UNKNOWN, 0, if_known)
    return Purchase(rows, Appraisal(falls, chances, np.ones(len(rows))), stop)


def _why_spent(problem: Problem, taken: Ints, budget: int) -> Stop:
    if problem.prices is not None and problem.money - problem.cost(taken) < problem.prices.max():
        return "money"
    if len(taken) == budget:
        return "budget"
    return "pool-empty" if len(taken) == len(problem.pool.labels) else "no-row-helps"
