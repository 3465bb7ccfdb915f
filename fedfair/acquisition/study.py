"""From a table and its settings to a problem, and from the problem to a purchase."""

from dataclasses import dataclass, replace
from math import ceil, inf

import numpy as np
import pandas as pd

from fedfair.acquisition import methods
from fedfair.acquisition.influence import UNKNOWN
from fedfair.acquisition.offers import distinct_offers, read_prices
from fedfair.acquisition.outcome import stratified_hold_out
from fedfair.acquisition.problem import Problem, Purchase, Rows
from fedfair.acquisition.settings import AcquireSettings
from fedfair.data.balance import class_weights, is_lopsided
from fedfair.data.holding_out import in_turn, take
from fedfair.data.tables import Table
from fedfair.data.tables.checks import without_leaks
from fedfair.data.tables.spelling import find_columns, listing
from fedfair.errors import InputError
from fedfair.randomness import generator
from fedfair.vectors import Ints

FEWEST_ROWS = 10
MOST_FEATURES = 2_000
MOST_HESSIAN_WORK = 1e11
"""The limit on training rows × features², which is the cost of one Newton step."""

_COVERAGE = 0.05


@dataclass(frozen=True)
class Study:
    """A table, divided and encoded, with the rows that may be added to it."""

    settings: AcquireSettings
    table: Table
    train: Ints
    source: Table
    """Where candidates come from: the pool, or else `table`."""
    candidates: Ints
    """For each of the problem's pool rows, its place in `source`."""
    problem: Problem
    held_out: Rows

    @property
    def budget(self) -> int:
        """The most rows to acquire."""
        if self.settings.money is not None and "budget" not in self.settings.model_fields_set:
            return self.settings.rows or len(self.candidates)
        return self.settings.rows or int(self.settings.budget * len(self.train) + 1e-9)

    @property
    def held(self) -> Ints:
        """The rows of the table that are held out."""
        return np.setdiff1d(np.arange(len(self.table.labels)), self.train)

    @property
    def coverage(self) -> int:
        """The rows that deepdiver wants of every pattern."""
        return self.settings.coverage or ceil(_COVERAGE * len(self.train))

    def purchase(self) -> Purchase:
        """The rows that the chosen method would acquire."""
        match self.settings.method:
            case "inf-acq":
                return methods.inf_acq(self.problem, self.budget, self.settings.tolerance)
            case "one-shot":
                return methods.one_shot(self.problem, self.budget)
            case "retrain":
                return methods.retrain(self.problem, self.budget)
            case "random":
                return methods.at_random(self.problem, self.budget, self.settings.seed)
            case "deepdiver":
                train, pool = self.attributes()
                return methods.deepdiver(self.problem, self.budget, train, pool, self.coverage, self.settings.seed)

    def attributes(self) -> tuple[Ints, Ints]:
        """The columns of deepdiver's patterns as codes, for the training rows and for the candidates."""
        features = self.table.features
        names = find_columns(self.settings.attributes, features.columns, "attribute")
        names = names or list(features.select_dtypes("category").columns) or list(features.columns)
        train, pool = features.iloc[self.train], self.source.features.iloc[self.candidates]
        return _codes(train[names], train), _codes(pool[names], train)


def screened(table: Table, settings: AcquireSettings) -> Table:
    """`table` without the features that give the label away in the rows that will be trained on."""
    return without_leaks(table, _divided(table, settings)[0])


def prepare(table: Table, pool: Table | None, settings: AcquireSettings) -> Study:
    """Hold out some of `table`, and encode everything by the rest. With no pool, rows may be copied."""
    labels, groups = _labels_and_groups(table)
    train, held = _divided(table, settings)
    if len(labels) < FEWEST_ROWS or not len(held) or len(np.unique(labels[train])) < 2:
        raise InputError(
            f"The table has {labels.sum():,} favourable and {(1 - labels).sum():,} other rows: too few to "
            f"train on both kinds and hold some out. Give at least {FEWEST_ROWS} rows, with several of each."
        )
    encoder = table.encoder(train)
    if (width := len(encoder.names)) > MOST_FEATURES or len(train) * width**2 > MOST_HESSIAN_WORK:
        raise InputError(
            f"The table encodes to {width:,} features, and the limit for {len(train):,} training rows is "
            f"{min(MOST_FEATURES, int((MOST_HESSIAN_WORK / len(train)) ** 0.5)):,}. "
            "Leave out columns with --drop, starting with categories that have many values."
        )
    training, held_out = (
        Rows(encoder(table.features.iloc[rows]), labels[rows], groups[rows]) for rows in (train, held)
    )
    candidates, offered = train, training
    if pool is not None:
        candidates = distinct_offers(pool)
        told = (column[candidates] for column in _labels_and_groups(pool))
        offered = Rows(encoder(pool.features.iloc[candidates]), *told)
    balance = is_lopsided(training.labels) if settings.balance is None else settings.balance
    other, favourable = class_weights(training.labels, 2) if balance else (1.0, 1.0)
    problem = Problem(training, offered, table.privileged, settings.metric, settings.l2, (other, favourable))
    if settings.price:
        money = inf if settings.money is None else settings.money
        problem = replace(problem, prices=read_prices(pool or table, settings)[candidates], money=money)
    return Study(settings, table, train, pool or table, candidates, problem, held_out)


def on_every_row(study: Study) -> Study:
    """`study` with its held-out rows put back, as when the user trains. Its purchase cannot be measured."""
    train = Rows._make(map(np.concatenate, zip(study.problem.train, study.held_out, strict=True)))
    return replace(study, train=np.append(study.train, study.held), problem=replace(study.problem, train=train))


def _divided(table: Table, settings: AcquireSettings) -> tuple[Ints, Ints]:
    """The training rows, and the held-out ones."""
    (labels, groups), (people, times, _) = _labels_and_groups(table), table.dependence
    if own := table.test_rows and len(labels) - table.test_rows:
        return np.arange(own), np.arange(own, len(labels))
    if people is None and times is None:
        return stratified_hold_out(labels, groups, settings.held_out, settings.seed)
    rows = in_turn(len(labels), table.dependence, generator(settings.seed, "held-out rows"))
    held, train = take(rows, settings.held_out, people=people)
    return np.sort(train), np.sort(held)


def _labels_and_groups(table: Table) -> tuple[Ints, Ints]:
    if table.groups is None:
        others = (name for name in table.frame.columns if name != table.label)
        raise InputError(f"Say which column makes the groups with --sensitive. Choose from: {listing(others, 40)}.")
    if table.favourable is None:
        raise InputError(
            f"Say which value of {table.label} is the good outcome with --favourable. "
            f"Choose from: {listing(table.classes, 40)}."
        )
    return np.where(table.labels < 0, UNKNOWN, table.labels == table.favourable), table.groups


def _codes(columns: pd.DataFrame, train: pd.DataFrame) -> Ints:
    """Categories as their codes, which a pool shares with its table; numbers by thirds of `train`."""
    codes = []
    for name, column in columns.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes.append(column.cat.codes.to_numpy())
            continue
        cuts = train[name].quantile([1 / 3, 2 / 3], interpolation="lower").unique()
        # Counting the cuts below and those at or below gives a much-repeated number a band of its own.
        repeated = [cut for cut in cuts if (train[name] == cut).mean() > 1 / 3]
        bands = np.searchsorted(cuts, column) + np.searchsorted(repeated, column, side="right")
        codes.append(np.where(column.isna(), -1, bands).astype(np.int8))
    return np.column_stack(codes)
