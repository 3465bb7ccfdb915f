"""Each party runs one experiment a round, and all see every result. They are chosen to tell all parties the most about
the points that each cares for, under a Gaussian process (Xu et al., AISTATS 2023). The search, and the Shapley value
of a party's experiments, are fedfair's own. That nobody is worse off than alone is measured, not promised."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from fedfair.data.tables.spelling import find_column
from fedfair.data.tables.values import Finder, read_values
from fedfair.errors import InputError
from fedfair.sharing.parties import Data, Points, Shared, check_parties, draws, encoded, read_points
from fedfair.sharing.settings import ShareSettings
from fedfair.valuation.games import Game
from fedfair.valuation.solutions import solve_game
from fedfair.vectors import Bools, Floats, Ints

TAKES = {"rounds", "targets", "weights", "noise"}
MOST_PARTIES, MOST_EXPERIMENTS, MOST_POINTS = 20, 300, 200_000
_MOST_TARGETS, _SHORTLIST, _MOST_DONE = 150, 500, 1_000
_JITTER, _SWEEPS, _TRIALS = 1e-6, 3, 10


def kernel(first: Floats, second: Floats) -> Floats:
    """Matérn 3/2, for points that are divided by the length already."""
    apart = np.sqrt(3) * cdist(first, second)
    return np.asarray((1 + apart) * np.exp(-apart))


class Process:
    """A Gaussian process at `points`, given its values at `known` and the noisy results so far."""

    def __init__(self, points: Floats, known: Floats, noise: float) -> None:
        self._points, self._noise = points, noise
        root = cholesky(kernel(known, known) + _JITTER * np.eye(len(known)), lower=True)
        self._factor: Floats = solve_triangular(root, kernel(known, points), lower=True)
        self._variances = 1 + noise - np.square(self._factor).sum(axis=0)

    def covariance(self, rows: Ints, columns: Ints | slice) -> Floats:
        """Between the values at those points."""
        explained: Floats = self._factor[:, rows].T @ self._factor[:, columns]
        return kernel(self._points[rows], self._points[columns]) - explained

    def noisy(self, rows: Ints) -> Floats:
        """The covariance of the results there."""
        return self.covariance(rows, rows) + self._noise * np.eye(len(rows))

    def entropies(self, rows: Ints, picks: Ints) -> Floats:
        """Of a result at each of `rows`, once `picks` are run too; but for a constant."""
        return np.asarray(np.log(self._variances[rows] - np.square(self._step(picks, rows)).sum(axis=0)) / 2)

    def after(self, picks: Ints) -> Process:
        """The process once `picks` are run."""
        step, later = self._step(picks, slice(None)), copy(self)
        later._factor, later._variances = np.vstack([self._factor, step]), self._variances - np.square(step).sum(axis=0)
        return later

    def _step(self, picks: Ints, columns: Ints | slice) -> Floats:
        return solve_triangular(cholesky(self.noisy(picks), lower=True), self.covariance(picks, columns), lower=True)


def gains(processes: list[Process], picks: Ints) -> Floats:
    """What `picks` tell of each party's targets. The first process knows none, and each other knows one party's."""
    entropies = np.array([np.linalg.slogdet(process.noisy(picks))[1] / 2 for process in processes])
    return np.asarray(entropies[0] - entropies[1:])


def next_round(processes: list[Process], free: Sequence[Ints], weights: Floats) -> Ints:
    """One of each party's `free` points, for the largest weighted gain: party by party, and then by swaps."""
    picks: list[int] = []
    for turn in range(len(free) * _SWEEPS if len(free) > 1 else 1):
        party = turn % len(free)
        others = np.array(picks[:party] + picks[party + 1 :], int)
        entropies = np.array([process.entropies(free[party], others) for process in processes])
        picks[party : party + 1] = [free[party][(weights @ (entropies[0] - entropies[1:])).argmax()]]
    return np.array(picks)


def schedule(
    processes: list[Process], free: Sequence[Ints], rounds: int, betas: Floats, is_dynamic: bool = False
) -> Ints:
    """Rounds × parties: the points to run."""
    chosen, gained = [], np.zeros(len(betas))
    for _ in range(rounds):
        chosen.append(picks := next_round(processes, free, 1 / betas))
        gained += gains(processes, picks)
        betas = np.maximum(0.2 * betas + 0.8 * softmax(gained), 1e-9) if is_dynamic else betas
        processes, free = [each.after(picks) for each in processes], [np.setdiff1d(own, picks) for own in free]
    return np.array(chosen)


def share(data: Data, settings: ShareSettings) -> Shared:
    with threadpool_limits(1):  # on these small matrices, NumPy's threads and SciPy's hinder each other
        return _planned(data, settings)


def _planned(data: Data, settings: ShareSettings) -> Shared:
    points = read_points(data, settings, [name for name in (settings.label, settings.targets) if name])
    check_parties(count := len(points.names), MOST_PARTIES)
    rng, rounds, noise = draws(settings, "experiments"), settings.rounds, (settings.noise or 0.1) ** 2
    betas = np.ones(count) if settings.weights in ((), "dynamic") else np.array(settings.weights, float)
    if len(betas) != count or count * rounds > MOST_EXPERIMENTS or len(points.features) > MOST_POINTS:
        raise InputError(
            f"experiments takes one weight a party, {MOST_EXPERIMENTS} experiments in all, and {MOST_POINTS:,} rows. "
            f"Here are {len(betas)} weights for {count} parties, {count * rounds} experiments "
            f"and {len(points.features):,} rows."
        )
    x = encoded(points.features)[0].astype(float)
    x /= np.median(pdist(x[rng.permutation(len(x))[:1_000]])) or 1
    runnable, wanted, done = _roles(points, settings)
    targets = [x[rng.permutation(own)[:_MOST_TARGETS]] for own in wanted]
    runnable = [_shortlisted(x, own, targets, noise, rng) for own in runnable]
    places = np.concatenate([*runnable, done := rng.permutation(done)[:_MOST_DONE]])
    *free, past = np.split(np.arange(len(places)), np.cumsum(list(map(len, runnable))))
    processes = [Process(x[places], known, noise).after(past) for known in (x[:0], *targets)]
    plan = schedule(processes, free, rounds, betas / betas.sum(), settings.weights == "dynamic")
    pairs = [[processes[0], own] for own in processes[1:]]
    alone = [
        gains(pair, schedule(pair, [own], rounds, np.ones(1))[:, 0])[0] for pair, own in zip(pairs, free, strict=True)
    ]
    trials = [np.concatenate([rng.permutation(own)[:rounds] for own in free]) for _ in range(_TRIALS)]
    by_chance, together = np.mean([gains(processes, picks) for picks in trials], axis=0), gains(processes, plan.ravel())
    noisy = np.array([process.noisy(plan.ravel()) for process in processes])

    def worths(coalitions: Bools) -> list[float]:
        logs = [np.linalg.slogdet(noisy[:, own][:, :, own])[1] for own in np.tile(coalitions, rounds)]
        return [float((each[0] - each[1:]).sum() / 2) for each in logs]

    values = solve_game(Game(count, worths), seed=settings.seed or 0).values
    clients = pd.DataFrame(
        {"client": points.names, "value": values, "alone": alone, "reward": together, "random": by_chance}
    )
    frame = points.source.frame.assign(**{"row in file": points.source.row_numbers})
    files = [
        frame.iloc[places[own]]
        .assign(**{"run in round": range(1, rounds + 1)})
        .iloc[:, [-1, -2, *range(frame.shape[1] - 1)]]
        for own in plan.T
    ]
    findings = [
        f"In {rounds} rounds a party learns {together.mean():.3g} nats of its targets on average, against "
        f"{np.mean(alone):.3g} alone and {by_chance.mean():.3g} with everyone choosing at random."
    ]
    if max(map(len, wanted)) > _MOST_TARGETS:
        points.notes.append(f"{_MOST_TARGETS} of a party's targets, drawn at random, stand for them all.")
    figures = {"conditions": {"rational": bool((together >= np.array(alone) - 1e-9).all())}}
    return Shared(clients, files, findings, figures, notes=points.notes)


def _roles(points: Points, settings: ShareSettings) -> tuple[list[Ints], list[Ints], Ints]:
    """Each party's runnable rows and its targets; and the rows that have been run, as their label shows."""
    frame = points.source.frame
    is_done, is_target = np.zeros((2, len(frame)), bool)
    if (
        settings.label
        and not (filled := read_values(frame[find_column(settings.label, frame.columns, "label")]).codes >= 0).all()
    ):
        is_done = filled
    if settings.targets:
        marks = read_values(frame[find_column(settings.targets, frame.columns, "targets")])
        is_target = (marks.codes == Finder(marks.names).get("yes")) & (marks.codes >= 0)
    runnable = [own[~is_done[own] & ~is_target[own]] for own in points.owned]
    wanted = [own[is_target[own]] if settings.targets else own for own in points.owned]
    for name, own, targets in zip(points.names, runnable, wanted, strict=True):
        if len(own) < settings.rounds or not len(targets):
            raise InputError(
                f"{name} can run {len(own)} experiments, and has {len(targets)} targets. "
                f"It needs a target, and one experiment for each of the {settings.rounds} --rounds."
            )
    return runnable, wanted, np.flatnonzero(is_done)


def _shortlisted(x: Floats, rows: Ints, targets: list[Floats], noise: float, rng: np.random.Generator) -> Ints:
    """Of very many points: those that would tell the most at first, and as many others for later."""
    if len(rows) <= _SHORTLIST:
        return rows
    left = sum(Process(x[rows], known, noise).entropies(np.arange(len(rows)), rows[:0]) for known in targets)
    best, rest = np.split(rows[np.argsort(left)], [_SHORTLIST // 2])
    return np.append(best, rng.permutation(rest)[: _SHORTLIST // 2])


def example(rng: np.random.Generator) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Three labs. Each can reach some temperatures, and cares about others."""
    labs = {
        name: pd.DataFrame(
            {
                "temperature": np.append(
                    rng.uniform(reach, reach + 300, 40), rng.uniform(goal, goal + 150, 10)
                ).round(),
                "pressure": rng.uniform(1, 5, 50).round(2),
                "wanted": ["no"] * 40 + ["yes"] * 10,
            }
        )
        for name, reach, goal in (("cold", 0, 250), ("warm", 200, 550), ("hot", 400, 50))
    }
    return labs, {"targets": "wanted"}
