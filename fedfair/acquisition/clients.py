"""Clients that add rows from their own pool as the rounds go by. See docs/inf-acq.md."""

from math import nan

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from fedfair.acquisition.influence import SHARP, Aim, appraise, decisions, falls_by_label, next_batch, take_aim
from fedfair.acquisition.neural import Linearised
from fedfair.config.base import Settings
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples, Schema
from fedfair.data.tables.spelling import listing
from fedfair.errors import InputError
from fedfair.federation.client import Client
from fedfair.metrics.gaps import gap
from fedfair.vectors import Floats, Ints, Vector

_FEWEST_ROWS = 10  # of each side of a gap; the sampling error of fewer cannot itself be trusted


class AcquiringClient(Client):
    """Trains on its own rows and on some of those that it has acquired. A subclass chooses them."""

    needs_pool = True

    @classmethod
    def check(cls, schema: Schema, config: RunConfig) -> None:
        if not config.pool_share:
            raise InputError("An acquiring client needs a pool, and pool_share is 0. Raise it, or leave it out.")

    def setup(self) -> None:
        self.acquired = np.zeros(len(self.pool), dtype=bool)
        self.in_use = np.zeros(len(self.pool), dtype=bool)

    @property
    def budget(self) -> int:
        """The most rows that this client may ever acquire."""
        return int(self.config.budget * len(self.data) + 1e-9)

    def acquire(self, rows: Ints) -> None:
        """Pay for `rows` of the pool, and train on them from now on."""
        self.acquired[rows] = self.in_use[rows] = True

    def examples(self) -> Examples:
        return Examples.join([self.data, self.pool[np.flatnonzero(self.in_use)]])

    def report(self) -> dict[str, float]:
        return {"acquired": int(self.acquired.sum()), "in_use": int(self.in_use.sum())}


class RandomAcqClient(AcquiringClient):
    """The control for inf-acq: spends its budget on random rows, over the first half of the rounds."""

    def prepare(self, model: Vector) -> None:
        due = min(self.budget, 2 * self.budget * self.round // self.config.rounds)
        self.acquire(self.rng.permutation(np.flatnonzero(~self.acquired))[: max(0, due - self.acquired.sum())])


class InfAcqClient(AcquiringClient):
    """Acquires the rows of its pool that most narrow the gap between groups, until that gap is closed."""

    class Options(Settings):
        stride: PositiveFloat = 0.2
        """The share of the gap that a round's rows aim to close. Training takes a few rounds to catch up."""
        margin: NonNegativeFloat = 1.0
        """A gap within this many standard errors of zero counts as closed."""
        warm_up: NonNegativeInt = 3
        """Rounds to wait, as an untrained model's gap means nothing; at most a third of the run."""
        damping: PositiveFloat = 5.0
        """Added to the diagonal of the Hessian of the summed loss."""

    options: Options

    @classmethod
    def check(cls, schema: Schema, config: RunConfig) -> None:
        if not schema.group_names:
            raise InputError(
                f"The inf-acq client closes a gap between groups, and {config.dataset} has none. Use a table "
                "and name its --sensitive column, or try --dataset made-up-loans."
            )
        super().check(schema, config)

    @classmethod
    def explain(cls, clients: pd.DataFrame) -> list[str]:
        if "local_gap" not in clients:
            return []
        blind = clients.loc[clients["local_gap"].isna() & (clients["acquired"] == 0), "client"]
        if blind.empty:
            return []
        return [
            f"With under {_FEWEST_ROWS} rows on one side of the gap, these clients could not measure it, so they "
            f"trained as usual and acquired nothing: {listing(map(str, blind))}."
        ]

    def setup(self) -> None:
        super().setup()
        self.local_gap = nan

    def prepare(self, model: Vector) -> None:
        favourable, privileged, metric = self.schema.favourable, self.schema.privileged, self.config.metric
        assert favourable is not None
        # The whole shard is a fair sample of the site, whichever of its rows have been acquired.
        rows = Examples.join([self.data, self.pool])
        network = Linearised(self.trainer.network(model, rows.x), rows.x, favourable)
        chances, labels = network.probabilities, rows.y == favourable
        aim = take_aim(chances, labels, rows.groups, privileged, metric, SHARP)
        if aim is None or aim.contrast.fewest_rows(aim.cells) < _FEWEST_ROWS:
            self.local_gap = nan
            return
        self.local_gap = gap(decisions(chances), labels, rows.groups, privileged, metric)
        if self._is_open(aim):
            trained = np.append(np.ones(len(self.data)), self.in_use)
            pulls = network.pulls(aim.by_logit, trained, self.options.damping)
            falls = appraise(falls_by_label(pulls, chances), labels.astype(int), chances).falls
            self._narrow(falls[len(self.data) :], self.options.stride * aim.size)

    def report(self) -> dict[str, float]:
        return super().report() | {"local_gap": self.local_gap}

    def _is_open(self, aim: Aim) -> bool:
        """Whether the gap is more than the noise of a young model or a small sample."""
        warm = self.round > min(self.options.warm_up, max(1, self.config.rounds // 3))
        return warm and aim.size > self.options.margin * aim.contrast.standard_error(aim.cells)

    def _narrow(self, falls: Floats, wanted: float) -> None:
        # Every member acts on the same gap, so together they can overshoot. Setting an acquired row aside,
        # or taking it up again, costs nothing and comes first.
        by_switching = np.where(self.in_use, -falls, falls)
        switched = next_batch(by_switching, self.acquired, wanted, len(falls))
        self.in_use[switched] ^= True
        if (wanted := wanted - by_switching[switched].sum()) > 0:
            self.acquire(next_batch(falls, ~self.acquired, wanted, max(0, self.budget - int(self.acquired.sum()))))
