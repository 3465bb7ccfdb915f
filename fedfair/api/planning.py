"""From the settings that a user gave to complete, checked ones. Bad input is refused here, before any work."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from fedfair import plugins
from fedfair.api.checking import check_fit, check_game
from fedfair.api.parts import check_sections, client_class, functions_of, options_of, relocated, strategy_class
from fedfair.clients.dqn import suited
from fedfair.config.base import Settings
from fedfair.config.recipes import recipe
from fedfair.config.run import RunConfig
from fedfair.config.sources import assignments, merged
from fedfair.data.catalogue import NAMED, load_dataset
from fedfair.data.dataset import Dataset
from fedfair.data.objects import with_owners
from fedfair.data.partitions import BY_SITE, PARTITIONS, site_column
from fedfair.data.split import hold_out
from fedfair.errors import InputError, described, unknown
from fedfair.training.machine import choose_device

_POOL_SHARE = 0.4
_CURVE_POINTS = 10
_LOPSIDED = 0.8
"""Where one class has more of the rows, a model that never finds the others has a fine accuracy."""
_TOUR = "pow,cla"
"""A bare comparison shows both ways in which clients differ: in how much they hold, and in what."""


class Grid(Settings):
    """The settings that a comparison varies."""

    strategy: list[str] = Field(["fedavg", "cgsv", "sync"], min_length=1)
    partition: list[str] | None = Field(None, min_length=1)
    client: list[str] = Field(["honest"], min_length=1)
    seeds: int = Field(3, ge=1, le=1_000)
    sweep: str = ""


@dataclass(frozen=True)
class Plan:
    """Runs that differ only in their strategy, and so share a split, a first model and a baseline."""

    dataset: Dataset
    configs: list[RunConfig]


def plan_run(given: Mapping[str, Any]) -> Plan:
    """The plan of `fedfair run`."""
    config = RunConfig.from_toml(given) if not given.keys() & {"seeds", "sweep"} else None
    if config is None or "," in config.strategy + config.client:
        raise InputError("run takes one strategy, client and seed. Use `fedfair compare` for several.")
    partition = [config.partition] if "partition" in given else None
    return _plans(given, Grid(strategy=[config.strategy], partition=partition, client=[config.client], seeds=1))[0]


def plan_comparison(given: Mapping[str, Any]) -> tuple[list[Plan], dict[str, Any]]:
    """The plans of `fedfair compare`, and the settings that repeat it."""
    if not given.keys() & {"strategy", "partition", "dataset"}:
        given = {"partition": _TOUR, **given}
    varied = {key: value for key, value in given.items() if key in Grid.model_fields}
    grid = Grid.parse({k: _listed(v) if k not in ("seeds", "sweep") else v for k, v in varied.items()})
    for specs in (grid.strategy, grid.client):
        if len({plugins.short_name(spec).casefold() for spec in specs}) < len(specs):
            raise InputError(f"Two of {', '.join(specs)} have the same name. Rename one.")
    shared = {key: value for key, value in given.items() if key not in varied}
    plans = _plans(shared, grid)
    configs = [config.to_toml() for plan in plans for config in plan.configs]
    lists = {key: list(dict.fromkeys(c[key] for c in configs)) for key in ("strategy", "partition", "client")}
    # Only what was given: a default, such as the number of clients, may differ from cell to cell.
    resolved = {key: value for config in reversed(configs) for key, value in config.items() if key in shared}
    return plans, lists | {"seeds": grid.seeds} | ({"sweep": grid.sweep} if grid.sweep else {}) | resolved


def _listed(value: Any) -> Any:
    parts = value.split(",") if isinstance(value, str) else value
    if isinstance(parts, list | tuple):
        return list(dict.fromkeys(part.strip() if isinstance(part, str) else part for part in parts))
    return parts


def _plans(given: Mapping[str, Any], grid: Grid) -> list[Plan]:
    base = RunConfig.from_toml(given)
    check_sections(base, grid.strategy, grid.client, grid.partition or [base.partition])
    given = {**given, "device": choose_device(base.device)}
    if any(client_class(spec).needs_pool for spec in [*grid.client, *base.mix]):
        given = {"pool_share": _POOL_SHARE} | given  # for every kind of client, so that all start from the same rows

    loaded: dict[str | None, Dataset] = {}
    plans, rules = [], _rules(grid)
    for partition in grid.partition or [""]:  # no name: the data's default
        column, is_own = site_column(partition), plugins.is_plugin("partition", partition)
        if grid.partition and partition not in ("files", *PARTITIONS) and not column and not is_own:
            raise unknown("partition", partition, [*PARTITIONS, *BY_SITE])
        if column not in loaded:
            loaded[column] = load_dataset(base, column)
        dataset = _dealt_by(partition, loaded[column], base) if is_own else loaded[column]
        cell = _with_defaults(given | ({"partition": partition} if partition else {}), dataset)
        for client, seed in product(grid.client, range(base.seed, base.seed + grid.seeds)):
            cells = [merged(cell, rule | {"client": client, "seed": seed}) for rule in rules]
            plans.append(Plan(dataset, [_complete(each, dataset) for each in cells]))
    return plans


def _rules(grid: Grid) -> list[dict[str, Any]]:
    """The settings that tell a plan's runs apart: each strategy, and the swept one once for each value."""
    path, _, values = grid.sweep.partition("=")
    name, _, key = path.strip().partition(".")
    names = list(map(plugins.short_name, grid.strategy))
    if grid.sweep and not (name in names and key and values):
        raise InputError(f"--sweep varies an option of {' or '.join(names)}, as in --sweep {names[-1]}.OPTION=1,2,5.")
    variants = [
        {"variant": f"{key}={plugins.short_name(value)}", name: assignments([f"{key}={value}"])}
        for value in _listed(values)
    ]
    return [
        {"strategy": spec} | variant
        for spec in grid.strategy
        for variant in (variants if plugins.short_name(spec) == name else [{}])
    ]


def _dealt_by(spec: str, dataset: Dataset, config: RunConfig) -> Dataset:
    """`dataset` as a user's lists of rows deal it, or the function that makes them from the training labels."""
    if callable(lists := plugins.load("partition", spec)):
        deal = plugins.bound("partition", spec, config.options)
        try:
            lists = deal(dataset.labels[: len(dataset.labels) - dataset.test_rows].copy())
        except Exception as error:  # a user's function may raise anything
            raise InputError(f"The partition {plugins.short_name(spec)} failed: {described(error)}.") from error
    return with_owners(dataset, lists)


def _with_defaults(given: dict[str, Any], dataset: Dataset) -> dict[str, Any]:
    """`given` over the defaults that follow from the data, checked against what the data holds."""
    asked = RunConfig.from_toml(given)
    if asked.balance and not dataset.schema.classes:
        raise InputError(f"The setting balance weighs classes, and {asked.dataset} has none. Leave it out.")
    values = merged(recipe(asked.dataset, dataset.kind, given.get("model"), given.get("optimizer")), given)
    if dataset.schema.game:
        check_game(config := RunConfig.from_toml(values))
    else:
        rows = len(train := hold_out(dataset, asked).train)
        if dataset.schema.classes and np.bincount(dataset.labels[train]).max() > _LOPSIDED * rows:
            values = {"balance": True} | values
        values = merged(values, _by_rows(given, dataset, rows, RunConfig.from_toml(values).examples or rows))
        check_fit(config := RunConfig.from_toml(values), dataset, rows)
    return {"eval_every": max(1, round(config.rounds / _CURVE_POINTS))} | values


def _by_rows(given: dict[str, Any], dataset: Dataset, rows: int, usual: int) -> dict[str, Any]:
    """The defaults that follow from the rows, their sites and a stream, where nothing else is given."""
    asked = RunConfig.from_toml(given)
    defaults: dict[str, Any] = {"examples": min(rows, usual)}
    if slices := asked.stream.slices:
        if slices == 1:
            raise InputError("A stream of one slice has none left to score on. Set stream.slices to 2 or more.")
        defaults |= {"examples": rows, "lr_decay": 1.0, "rounds": slices - 1, "eval_every": 1}
    if dataset.sites is not None and given.get("partition") not in PARTITIONS:
        defaults |= {"partition": "files", "clients": len(dataset.site_names), "examples": rows}
    return {key: value for key, value in defaults.items() if key not in given}


def _complete(values: dict[str, Any], dataset: Dataset) -> RunConfig:
    """One run's config, with its plug-ins' sections in full, and paths that hold from any folder."""
    config = RunConfig.from_toml(values)
    clients = [
        (suited(client_class(spec), dataset.schema), spec) for spec in dict.fromkeys([config.client, *config.mix])
    ]
    for client, _ in clients:
        client.check(dataset.schema, config)
    strategy = strategy_class(config.strategy)
    # Only this run's strategy counts: another's section may name a valuation too.
    own = {(name := plugins.short_name(config.strategy)): config.options.get(name, {})}
    functions = functions_of(config.model_copy(update={"options": own}))
    used = {config.strategy: strategy} | {spec: client for client, spec in clients} | functions
    options = {
        plugins.short_name(spec): options_of(found, spec, config).model_dump(mode="json", exclude_none=True)
        for spec, found in used.items()
    }
    paths: dict[str, Any] = {}
    if config.dataset not in NAMED and config.dataset not in functions:
        paths["dataset"] = str(Path(config.dataset).expanduser().resolve())
    if config.data_dir:
        paths["data_dir"] = config.data_dir.expanduser().resolve()
    return relocated(config.model_copy(update={"options": options, **paths}), plugins.anchored)
