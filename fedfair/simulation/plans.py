"""From the settings that a user gave to complete, checked ones. Bad input is refused here, before any work."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from fedfair import plugins
from fedfair.config.recipes import recipe
from fedfair.config.run import RunConfig
from fedfair.config.table import TableSettings
from fedfair.data.catalogue import NAMED, load_dataset
from fedfair.data.checks import check_consistent
from fedfair.data.dataset import Dataset
from fedfair.data.objects import with_owners
from fedfair.data.partitions import BY_SITE, PARTITIONS, site_column
from fedfair.errors import InputError, described, unknown
from fedfair.simulation.components import (
    can_serve,
    check_private,
    check_sections,
    client_class,
    functions_of,
    relocated,
    strategy_class,
)
from fedfair.simulation.variations import Variations
from fedfair.storage.claims import WHERE_TO_RUN
from fedfair.training.machine import on_this_machine
from fedfair.training.models.forms import form_for
from fedfair.training.tasks import task_class

Loaded = dict[tuple[str, str | None], Dataset]
_POOL_SHARE = 0.4
_CURVE_POINTS = 10
_TOUR = "cla"
"""Where members hold different classes, the same model for all makes the best of them worse off."""
_FIRST_LOOK = {"examples": 3_000, "rounds": 20, "most_features": 1_024}
"""With no setting at all, the tour is kept to about a minute."""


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
        given = {"partition": _TOUR, **(_FIRST_LOOK if given.keys() <= WHERE_TO_RUN else {}), **given}
    varied = Variations.of(given)
    if given.get("mix") or str(given.get("identities", 1)) != "1":
        given = {"against_honesty": True, **given}
    shared = {key: value for key, value in given.items() if key not in Variations.model_fields}
    loaded: Loaded = {}
    plans = [plan for condition in varied.conditions(shared) for plan in _plans(condition, varied, loaded=loaded)]
    if "strategy" not in given:  # a default that cannot serve this job is left out
        unfit = {
            config.strategy for plan in plans for config in plan.configs if not can_serve(config, plan.dataset.schema)
        }
        plans = [
            Plan(plan.dataset, [config for config in plan.configs if config.strategy not in unfit]) for plan in plans
        ]
    configs = [config.to_toml() for plan in plans for config in plan.configs]
    named = {key: list(dict.fromkeys(c[key] for c in configs)) for key in ("strategy", "partition", "client")}
    # Only what was given: a default, such as the number of clients, may differ from cell to cell.
    resolved = {key: value for config in reversed(configs) for key, value in config.items() if key in shared}
    resolved |= {key: shared[key] for path in varied.swept if (key := path.partition(".")[0]) in shared}
    return plans, named | {"seeds": varied.seeds} | ({"sweep": varied.sweeps} if varied.sweep else {}) | resolved


def _plans(
    given: Mapping[str, Any], varied: Variations, ready: Dataset | None = None, loaded: Loaded | None = None
) -> list[Plan]:
    base = RunConfig.from_toml(given)  # the only time that they are parsed
    check_sections(base, varied.strategy, varied.client, varied.partition or [base.partition])
    base = on_this_machine(base)
    if any(client_class(spec).needs_pool for spec in [*varied.client, *base.mix]):
        # For every kind of client, so that all start from the same rows.
        base = base.with_defaults({"pool_share": _POOL_SHARE})
    plans, rules, loaded = [], varied.rules(base), {} if loaded is None else loaded
    read_by = base.model_dump_json(include={"dataset", "data_dir", "model", "scale", *TableSettings.model_fields})
    read_by += str(base.options.get(plugins.short_name(base.dataset)))
    for partition in varied.partition or [""]:  # no name: the data's default
        column, is_own = site_column(partition), plugins.is_plugin("partition", partition)
        if varied.partition and partition not in ("files", *PARTITIONS) and not column and not is_own:
            raise unknown("partition", partition, [*PARTITIONS, *BY_SITE])
        if (read_by, column) not in loaded:
            loaded[read_by, column] = ready or load_dataset(base, column, partial(form_for, base))
        dataset = loaded[read_by, column]
        dataset = _dealt_by(partition, dataset, base) if is_own and not ready else dataset
        config = _with_defaults(base.model_copy(update={"partition": partition}) if partition else base, dataset)
        for client, seed in product(varied.client, range(base.seed, base.seed + varied.seeds)):
            runs = [config.model_copy(update=rule | {"client": client, "seed": seed}) for rule in rules]
            plans.append(Plan(dataset, [_complete(run, dataset) for run in runs]))
    return plans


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
    if config.score and not (dataset.schema.classes if ":" not in config.score else dataset.schema.has_rows):
        raise InputError(f"{config.dataset} cannot be scored by {config.score}. Leave out --score.")
    for name in plugins.installed("task").keys() & config.options.keys() - {dataset.schema.task}:
        if plugins.load("task", name).Options.model_fields:
            raise InputError(f"The section {name} is for another kind of data than {config.dataset}. Leave it out.")
    config = task_class(dataset.schema).complete(config, dataset, recipe(config, dataset.kind))
    check_consistent(config)
    return config.with_defaults({"eval_every": max(1, round(config.rounds / _CURVE_POINTS))})


def _complete(config: RunConfig, dataset: Dataset) -> RunConfig:
    """One run's config, with its plug-ins' sections in full, and paths that hold from any folder."""
    task = task_class(dataset.schema)
    check_private(config := config.with_defaults({"tune": False} if config.epsilon else {}), dataset.schema)
    clients = {spec: task.client_class(client_class(spec)) for spec in [config.client, *config.mix]}
    for client in [*clients.values(), strategy_class(config.strategy).local_training]:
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
    paths |= {key: path.expanduser().resolve() for key in ("data_dir", "test") if (path := getattr(config, key))}
    return relocated(config.model_copy(update={"options": options, **paths}), plugins.anchored)
