"""From the settings that a user gave to complete, checked ones. Bad input is refused here, before any work."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import Field

from fedfair import plugins
from fedfair.config.base import Settings
from fedfair.config.recipes import recipe
from fedfair.config.run import DEFAULT_CLIENT, RunConfig
from fedfair.config.sources import assignments, merged
from fedfair.data.catalogue import NAMED, load_dataset
from fedfair.data.checks import check_consistent
from fedfair.data.dataset import Dataset
from fedfair.data.objects import with_owners
from fedfair.data.partitions import BY_SITE, PARTITIONS, site_column
from fedfair.errors import InputError, described, unknown
from fedfair.simulation.components import check_sections, client_class, functions_of, relocated, strategy_class
from fedfair.training.machine import choose_device
from fedfair.training.tasks import task_class

_POOL_SHARE = 0.4
_CURVE_POINTS = 10
_TOUR = "pow,cla"
"""A bare comparison shows both ways in which clients differ: in how much they hold, and in what."""


class Variations(Settings):
    """The settings that a comparison varies."""

    strategy: list[str] = Field(["fedavg", "cgsv", "sync"], min_length=1)
    partition: list[str] | None = Field(None, min_length=1)
    client: list[str] = Field([DEFAULT_CLIENT], min_length=1)
    seeds: int = Field(3, ge=1, le=1_000)
    sweep: str | list[str] = ""


@dataclass(frozen=True)
class Plan:
    """Runs that differ only in their strategy, and so share a split, a first model and a baseline."""

    dataset: Dataset
    configs: list[RunConfig]


def plan_run(given: Mapping[str, Any], dataset: Dataset | None = None) -> Plan:
    """The plan of `fedfair run`. `dataset`, already dealt to sites, stands in for the one that `given` names."""
    single = {"strategy": RunConfig.model_fields["strategy"].default}
    single |= {key: given[key] for key in ("strategy", "partition", "client") if key in given}
    several = any(isinstance(value, list | tuple) for value in single.values())
    if several or given.keys() & {"seeds", "sweep"} or "," in f"{single['strategy']}{single.get('client')}":
        raise InputError("run takes one strategy, client and seed. Use `fedfair compare` for several.")
    return _plans(given, Variations.parse({key: [value] for key, value in single.items()} | {"seeds": 1}), dataset)[0]


def plan_comparison(given: Mapping[str, Any]) -> tuple[list[Plan], dict[str, Any]]:
    """The plans of `fedfair compare`, and the settings that repeat it."""
    if not given.keys() & {"strategy", "partition", "dataset"}:
        given = {"partition": _TOUR, **given}
    lists = {key: value for key, value in given.items() if key in Variations.model_fields}
    varied = Variations.parse({k: _listed(v) if k not in ("seeds", "sweep") else v for k, v in lists.items()})
    for specs in (varied.strategy, varied.client, varied.partition or []):
        if len({plugins.short_name(spec).casefold() for spec in specs}) < len(specs):
            raise InputError(f"Two of {', '.join(specs)} have the same name. Rename one.")
    if given.get("mix") or str(given.get("identities", 1)) != "1":
        given = {"against_honesty": True, **given}
    shared = {key: value for key, value in given.items() if key not in lists}
    plans = _plans(shared, varied)
    configs = [config.to_toml() for plan in plans for config in plan.configs]
    named = {key: list(dict.fromkeys(c[key] for c in configs)) for key in ("strategy", "partition", "client")}
    # Only what was given: a default, such as the number of clients, may differ from cell to cell.
    resolved = {key: value for config in reversed(configs) for key, value in config.items() if key in shared}
    return plans, named | {"seeds": varied.seeds} | ({"sweep": varied.sweep} if varied.sweep else {}) | resolved


def _listed(value: Any) -> Any:
    parts = value.split(",") if isinstance(value, str) else value
    if isinstance(parts, list | tuple):
        return list(dict.fromkeys(part.strip() if isinstance(part, str) else part for part in parts))
    return parts


def _plans(given: Mapping[str, Any], varied: Variations, ready: Dataset | None = None) -> list[Plan]:
    base = RunConfig.from_toml(given)  # the only time that they are parsed
    check_sections(base, varied.strategy, varied.client, varied.partition or [base.partition])
    base = base.model_copy(update={"device": choose_device(base.device)})
    if any(client_class(spec).needs_pool for spec in [*varied.client, *base.mix]):
        # For every kind of client, so that all start from the same rows.
        base = base.with_defaults({"pool_share": _POOL_SHARE})
    loaded: dict[str | None, Dataset] = {}
    plans, rules = [], _rules(varied, base)
    for partition in varied.partition or [""]:  # no name: the data's default
        column, is_own = site_column(partition), plugins.is_plugin("partition", partition)
        if varied.partition and partition not in ("files", *PARTITIONS) and not column and not is_own:
            raise unknown("partition", partition, [*PARTITIONS, *BY_SITE])
        if column not in loaded:
            loaded[column] = ready or load_dataset(base, column)
        dataset = _dealt_by(partition, loaded[column], base) if is_own and not ready else loaded[column]
        config = _with_defaults(base.model_copy(update={"partition": partition}) if partition else base, dataset)
        for client, seed in product(varied.client, range(base.seed, base.seed + varied.seeds)):
            runs = [config.model_copy(update=rule | {"client": client, "seed": seed}) for rule in rules]
            plans.append(Plan(dataset, [_complete(run, dataset) for run in runs]))
    return plans


def _rules(varied: Variations, base: RunConfig) -> list[dict[str, Any]]:
    """The settings that tell a plan's runs apart: each strategy, once for each combination of its swept values."""
    names = list(map(plugins.short_name, varied.strategy))
    swept: dict[str, dict[str, list[str]]] = {name: {} for name in names}
    for sweep in filter(None, [varied.sweep] if isinstance(varied.sweep, str) else varied.sweep):
        path, _, values = sweep.partition("=")
        name, _, key = path.strip().partition(".")
        if not (name in names and key and values):
            raise InputError(
                f"--sweep varies an option of {' or '.join(names)}, as in --sweep {names[-1]}.OPTION=1,2,5."
            )
        swept[name][key] = _listed(swept[name].get(key, []) + values.split(","))
    rules = []
    for spec, name in zip(varied.strategy, names, strict=True):
        for combination in product(*swept[name].values()):
            chosen = dict(zip(swept[name], combination, strict=True))
            variant = " ".join(f"{key}={plugins.short_name(value)}" for key, value in chosen.items())
            options = merged(base.options, {name: assignments(map("=".join, chosen.items()))})
            rules.append({"strategy": spec, "variant": variant or base.variant, "options": options})
    return rules


def _dealt_by(spec: str, dataset: Dataset, config: RunConfig) -> Dataset:
    """`dataset` as a user's lists of rows deal it, or the function that makes them from the training labels."""
    if callable(lists := plugins.load("partition", spec)):
        deal = plugins.bound("partition", spec, config.options)
        try:
            lists = deal(dataset.labels[: len(dataset.labels) - dataset.test_rows].copy())
        except Exception as error:  # a user's function may raise anything
            raise InputError(f"The partition {plugins.short_name(spec)} failed: {described(error)}.") from error
    return with_owners(dataset, lists)


def _with_defaults(config: RunConfig, dataset: Dataset) -> RunConfig:
    """`config` with the defaults that follow from the data, checked against what the data holds."""
    if config.balance and not dataset.schema.classes:
        raise InputError(f"The setting balance weighs classes, and {config.dataset} has none. Leave it out.")
    for name in plugins.installed("task").keys() & config.options.keys() - {dataset.schema.task}:
        if plugins.load("task", name).Options.model_fields:
            raise InputError(f"The section {name} is for another kind of data than {config.dataset}. Leave it out.")
    config = task_class(dataset.schema).complete(config, dataset, recipe(config, dataset.kind))
    check_consistent(config)
    return config.with_defaults({"eval_every": max(1, round(config.rounds / _CURVE_POINTS))})


def _complete(config: RunConfig, dataset: Dataset) -> RunConfig:
    """One run's config, with its plug-ins' sections in full, and paths that hold from any folder."""
    task = task_class(dataset.schema)
    clients = {spec: task.client_class(client_class(spec)) for spec in [config.client, *config.mix]}
    for client in clients.values():
        client.check(dataset.schema, config)
    # Only this run's strategy counts: another's section may name a valuation too.
    own = {(name := plugins.short_name(config.strategy)): config.options.get(name, {})}
    functions = functions_of(config.model_copy(update={"options": own}))
    used = {dataset.schema.task: task, config.strategy: strategy_class(config.strategy)} | clients | functions
    options = {}
    for name, found in {plugins.short_name(spec): found for spec, found in used.items()}.items():
        declared = plugins.declared_options(found)
        values = declared.defaults_for(dataset.kind, config.model) | config.options.get(name, {})
        options[name] = declared.parse(values, name).to_toml()
    paths: dict[str, Any] = {}
    if config.dataset not in NAMED and config.dataset not in functions:
        paths["dataset"] = str(Path(config.dataset).expanduser().resolve())
    if config.data_dir:
        paths["data_dir"] = config.data_dir.expanduser().resolve()
    return relocated(config.model_copy(update={"options": options, **paths}), plugins.anchored)
