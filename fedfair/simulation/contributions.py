"""What each member's rows are worth: from the coalitions' points on held-out rows, to values with errors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from fedfair.config.run import RunConfig, Stream
from fedfair.data.dataset import FEWEST_PEOPLE
from fedfair.data.repeats import genuine
from fedfair.federation.client import Client
from fedfair.metrics.intervals import Z
from fedfair.randomness import generator
from fedfair.simulation.setup import Setup, sites_of
from fedfair.training.machine import Workers
from fedfair.training.retraining import Pool
from fedfair.training.summarising import Summarising
from fedfair.valuation.solutions import BLOCKS, Design, jackknife
from fedfair.vectors import Bools, Floats

MOST_IN_A_RUN = 100


class Scorer(Protocol):
    """One way to a coalition's model."""

    at_once: int

    def points(self, coalitions: Bools) -> Floats:
        """Coalitions × held-out rows."""


def pools_of(setups: Sequence[Setup], config: RunConfig) -> list[Pool]:
    """For each fold, the rows that members really bring, and the validation rows. Folds hold out every row once."""
    config = config.model_copy(update={"stream": Stream(), "epsilon": ()})
    pools = []
    for setup in setups:
        split, members = setup.split, []
        for site in sites_of(dict(enumerate(split.shards)), setup.task, setup.trainer, config):
            client = (site.kind if site.kind.cheats else Client)(site, (config.rounds + 1) // 2)
            client.setup()
            members.append(client.offered_rows())
        held_out = split.scored if len(setups) > 1 else split.validation
        # Which rows repeat depends on them all, which no accounting covers.
        members = members if setup.task.config.epsilon else genuine(members, held_out)
        pools.append(Pool(members, held_out, setup.task, setup.trainer))
    return pools


class Tally:
    """Sums points into a coalition's worths: overall, without each block of rows, and for each class and group."""

    def __init__(self, pools: Sequence[Pool]) -> None:
        task = pools[0].task
        y, groups = (np.concatenate([getattr(pool.held_out, name) for pool in pools]) for name in ("y", "groups"))
        slices = {("class", name): y == code for code, name in enumerate(task.schema.classes)}
        slices |= {("group", name): groups == code for code, name in enumerate(task.schema.group_names)}
        self.slices = {key: rows for key, rows in slices.items() if rows.sum() >= FEWEST_PEOPLE and not task.measure}
        self.rows = len(y)
        kept = [np.arange(len(y)) % BLOCKS != block for block in range(-1, BLOCKS)]
        weighed = [task.weights(y, rows.astype(float)) for rows in (*kept, *self.slices.values())]
        shares = np.array([weights / (weights.sum() or 1) for weights in weighed if weights is not None]).T
        edges = np.cumsum([len(pool.held_out) for pool in pools])[:-1]
        self.by_fold = np.split(shares, edges)
        constant = task.constant_answers(y, task.weights(y))
        assert constant is not None
        self._chance = np.split(task.points(constant, y), edges)

    def blank(self, coalitions: Bools) -> Floats:
        """Folds × coalitions × worths; NaN but for nobody, who is worth the best constant answer."""
        worths = np.full((len(self.by_fold), len(coalitions), self.by_fold[0].shape[1]), np.nan)
        for fold, shares in enumerate(self.by_fold):
            worths[fold, ~coalitions.any(axis=1)] = self._chance[fold] @ shares
        return worths


Map = Callable[[Sequence[Scorer], list[tuple[int, Bools]]], Iterable[Floats]]
"""Gives the points of each (fold, coalitions), in order."""


def on_threads(threads: Workers) -> Map:
    """Ask the scorers in this process."""
    return lambda scorers, asked: threads.map(lambda each: scorers[each[0]].points(each[1]), asked)


@dataclass(frozen=True)
class Evaluated:
    """A game, and how to evaluate it."""

    pools: Sequence[Pool]
    scorers: Sequence[Scorer]
    ask: Map

    @cached_property
    def tally(self) -> Tally:
        return Tally(self.pools)

    def fill(self, coalitions: Bools, worths: Floats) -> Iterator[int]:
        """Evaluate the coalitions whose `worths` are NaN. Yields how many are known, after each batch."""
        jobs = []
        for fold, (pool, scorer) in enumerate(zip(self.pools, self.scorers, strict=True)):
            # Those of like size train together.
            rows = coalitions @ [len(member) for member in pool.members]
            worths[fold, rows == 0] = self.tally.blank(np.zeros((1, 1), dtype=bool))[fold]
            order = np.argsort(-rows, kind="stable")[: np.count_nonzero(rows)]
            is_unknown = np.isnan(worths[fold, order, 0])
            order = order[is_unknown]
            jobs += [(fold, order[first : first + scorer.at_once]) for first in range(0, len(order), scorer.at_once)]
        found = self.ask(self.scorers, [(fold, coalitions[places]) for fold, places in jobs])
        known = int(np.isfinite(worths[:, :, 0]).sum())
        for (fold, places), points in zip(jobs, found, strict=True):
            worths[fold, places] = points @ self.tally.by_fold[fold]
            yield (known := known + len(places))

    def completed(self, coalitions: Bools, worths: Floats) -> Floats:
        """`worths`, filled."""
        for _ in self.fill(coalitions, worths):
            pass
        return worths


def member_values(design: Design, worths: Floats, tally: Tally) -> pd.DataFrame:
    """Each member's `value`, `share` and the pool's `loss` without it, with their standard errors.

    A repeat leaves out one block of the held-out rows and one of the sampled coalitions, so the errors cover both.
    With folds, they are at least what the folds' spread shows, which also covers the luck of the training rows.
    """
    pooled = worths.sum(axis=0)
    values = design.values(pooled[:, 0])
    repeats = np.array([design.values(pooled[:, 1 + block], block) for block in range(BLOCKS)])
    errors = jackknife(repeats)
    if len(worths) > 1:
        by_fold = [
            design.values(own[:, 0] / shares[:, 0].sum()) for own, shares in zip(worths, tally.by_fold, strict=True)
        ]
        errors = np.maximum(errors, np.std(by_fold, axis=0, ddof=1) / np.sqrt(len(worths)))
    gain, gain_error = pool_gain(pooled)
    is_useful = gain > Z * gain_error and (values > 0).any()
    shares = _shares(values) if is_useful else np.full(len(values), 1 / len(values))
    # A share is a ratio to the total, so it moves with its own value and against all the others.
    moved = jackknife(np.array([_shares(each) for each in repeats])) * errors / np.maximum(jackknife(repeats), 1e-12)
    losses = design.losses(pooled)
    return pd.DataFrame(
        {
            "value": values,
            "error": errors,
            "share": shares,
            "share_error": np.maximum(moved, (values <= 0) * errors / max(gain, 1e-12)) if is_useful else np.nan,
            "loss": losses[:, 0],
            "loss_error": jackknife(losses[:, 1 : 1 + BLOCKS].T),
        }
    )


def pool_gain(pooled: Floats) -> tuple[float, float]:
    """How far everyone's model is above chance, and the standard error of that."""
    gains = pooled[1] - pooled[0]
    return float(gains[0]), float(jackknife(gains[1 : 1 + BLOCKS]))


def _shares(values: Floats) -> Floats:
    earned = np.maximum(values, 0)
    return earned / (earned.sum() or 1)


def contribution_columns(setups: Sequence[Setup], config: RunConfig, threads: Workers) -> pd.DataFrame:
    """The columns of a run's clients.csv that say what each client's rows are worth; none where it has no rows."""
    if not config.contributions or config.clients > MOST_IN_A_RUN or not setups[0].split.clean:
        return pd.DataFrame()
    usual = type(setups[0].task)(setups[0].task.schema, config.model_copy(update={"score": "", "epsilon": ()}))
    pools = [replace(pool, task=usual) for pool in pools_of(setups, config)]
    game = Evaluated(pools, [Summarising(pool, threads) for pool in pools], on_threads(threads))
    design = Design.of(config.clients, "shapley", None, generator(config.seed, "coalitions"))
    worths = game.completed(design.coalitions, game.tally.blank(design.coalitions))
    table = member_values(design, worths, game.tally)[["value", "error", "share"]]
    return table.set_axis(["contribution", "contribution_error", "contribution_share"], axis=1)
