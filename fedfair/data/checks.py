"""Fitting a run's settings to its data: the defaults that follow from it, and what it cannot serve."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fedfair.config.base import Settings
from fedfair.config.run import RunConfig
from fedfair.data.balance import is_lopsided
from fedfair.data.dataset import Dataset
from fedfair.data.holding_out import hold_out
from fedfair.data.partitions import BY_SIZE, CASES, PARTITIONS
from fedfair.errors import InputError

_FOLDS = 5
_SMALL_SITE = 500
"""One split holds out under 100 rows of such a site, too few to tell a change of several points."""
_MOST_FOLDED_ROWS = 200_000


def fitted_to_rows(config: RunConfig, dataset: Dataset, usual: Mapping[str, Any]) -> RunConfig:
    """`config` with the defaults that follow from the rows, and then the `usual` ones; checked against the data."""
    config = config.with_defaults({"folds": _usual_folds(config, dataset)})
    rows = len(train := hold_out(dataset, config).train)
    defaults = {**usual, "examples": min(rows, usual.get("examples", rows))}
    if dataset.schema.classes and is_lopsided(dataset.labels[train]):
        defaults["balance"] = True
    if case := CASES.get(config.partition):
        defaults |= {"clients": len(case.sizes), "examples": min(rows, sum(case.sizes))}
        if config.with_defaults(defaults).clients != len(case.sizes):
            raise InputError(f"The partition {config.partition} has {len(case.sizes)} members. Leave out --clients.")
        if any(case.noise) and not config.noise.labels:
            config = config.model_copy(update={"noise": config.noise.model_copy(update={"labels": case.noise})})
    if slices := config.stream.slices:
        if slices == 1:
            raise InputError("A stream of one slice has none left to score on. Set stream.slices to 2 or more.")
        defaults |= {"examples": rows, "lr_decay": 1.0, "rounds": slices - 1, "eval_every": 1}
    if dataset.sites is not None and config.with_defaults({"partition": "files"}).partition not in PARTITIONS:
        defaults |= {"partition": "files", "clients": len(dataset.site_names), "examples": rows}
    _check_fit(config := config.with_defaults(defaults), dataset, rows)
    return config


def _usual_folds(config: RunConfig, dataset: Dataset) -> int:
    sites = dataset.sites
    by_site = config.with_defaults({"partition": "files"}).partition not in PARTITIONS
    has_test = dataset.test_rows or dataset.in_time_order or config.stream.slices or config.score_on != "test"
    if config.epsilon and config.folds == 1:  # each fold would release the rows again
        return 1
    if sites is not None and sites.min() >= 0 and by_site and not has_test and dataset.dependence.times is None:
        return _FOLDS if np.bincount(sites).min() < _SMALL_SITE and len(sites) <= _MOST_FOLDED_ROWS else 1
    if config.folds > 1:
        raise InputError(
            "folds is for data that is divided by site, is no stream, and has neither dates nor a test set of its own. "
            "Leave it out, and use --seeds."
        )
    return 1


def _check_fit(config: RunConfig, dataset: Dataset, rows: int) -> None:
    """Raise `InputError` unless `config` can run on `dataset`, which has `rows` rows for clients."""
    _check_partition(config, dataset)
    _check_counts(config, rows)
    if config.pool_share and dataset.in_time_order:
        raise InputError(
            f"{config.dataset} is a time series, so a pool to acquire from would hold the future. "
            "Leave out pool_share and acquiring clients."
        )


def _check_partition(config: RunConfig, dataset: Dataset) -> None:
    partition, by_size = config.partition, " or ".join(BY_SIZE)
    if partition not in PARTITIONS:
        if dataset.sites is None:
            needed = "a folder of tables" if partition == "files" else "a table"
            raise InputError(
                f"The partition {partition} needs {needed}, "
                f"and {config.dataset} is not one. Choose from: {', '.join(PARTITIONS)}."
            )
        if config.clients != len(dataset.site_names):
            raise InputError(f"The data has {len(dataset.site_names)} sites, each a client. Leave out --clients.")
    elif partition not in (*BY_SIZE, *(name for name, case in CASES.items() if not case.classes and not case.alpha)):
        if not dataset.schema.classes:
            raise InputError(f"The partition {partition} deals by class, and {config.dataset} has none. Use {by_size}.")
        if dataset.in_time_order and config.stream.slices:
            raise InputError(
                f"The partition {partition} cannot keep the slices of {config.dataset} in time order. "
                f"Use {by_size}, or leave out stream.slices."
            )


def _check_counts(config: RunConfig, rows: int) -> None:
    examples, slices = config.examples or rows, config.stream.slices
    if examples > rows:
        raise InputError(
            f"{config.dataset} has {rows:,} examples for clients, beside its validation and test rows, "
            f"not {examples:,}. Lower --examples."
        )
    if config.clients > examples:
        raise InputError(f"{config.clients:,} clients cannot share {examples:,} examples. Lower --clients.")
    if slices and config.rounds >= slices:
        raise InputError(
            f"{config.rounds:,} rounds need {config.rounds + 1:,} slices, as each is scored on the next, and "
            f"the stream has {slices:,}. Lower --rounds, or raise stream.slices."
        )
    if slices > examples:
        raise InputError(f"{examples:,} examples cannot fill {slices:,} slices. Lower stream.slices.")


def check_consistent(config: RunConfig) -> None:
    """Raise `InputError` if settings contradict each other."""
    if config.momentum and config.optimizer != "sgd":
        raise InputError(f"momentum belongs to sgd, not {config.optimizer}. Leave it out, or set optimizer=sgd.")
    if config.ray_address and config.runtime != "ray":
        raise InputError("ray_address belongs to the runtime ray. Add --runtime ray, or leave it out.")
    if len(config.mix) > config.clients:
        raise InputError(f"mix names {len(config.mix)} clients, and there are {config.clients}. Shorten it.")
    if config.identities > 1 and (config.poser >= config.clients or config.drifts):
        raise InputError(f"identities needs a poser from 0 to {config.clients - 1}, and no drift.")
    if len(config.epsilon) not in (0, 1, config.clients):
        raise InputError(
            f"--epsilon has {len(config.epsilon)} values for {config.clients} members. Give one, or one each."
        )
    check_one_each("noise", config.noise, config.clients, "shares")
    check_one_each("drift", config.drift, config.clients, "shares")


def check_one_each(name: str, section: Settings, clients: int, things: str) -> None:
    """Raise `InputError` unless each list in `section` has one entry a client."""
    for key, value in section:
        if isinstance(value, tuple) and len(value) != clients:
            raise InputError(
                f"{name}.{key} lists {len(value)} {things} for {clients} clients. Give one each, or one number."
            )
