"""The plug-ins that a config names: finding each, checking its kind, and its section of the settings."""

from collections.abc import Callable
from typing import Any

from fedfair import plugins
from fedfair.config.base import Settings
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Schema
from fedfair.errors import InputError, unknown
from fedfair.federation.client import Client
from fedfair.federation.strategy import Strategy
from fedfair.flower.wrapping import is_flower_strategy, wrapped
from fedfair.privacy.accounting import Budget, budget_of
from fedfair.valuation.solutions import MOST_PLAYERS


def strategy_class(spec: str) -> type[Strategy]:
    """The strategy that `spec` names."""
    if is_flower_strategy(found := plugins.load("strategy", spec)):
        return wrapped(found)
    kind: type[Strategy] = _subclass("strategy", spec, Strategy)
    if kind.__abstractmethods__:
        raise InputError(f"The strategy {spec} has no rule. Give it a method decide(self, round_).")
    return kind


def client_class(spec: str) -> type[Client]:
    """The client that `spec` names."""
    kind: type[Client] = _subclass("client", spec, Client)
    return kind


def client_under(config: RunConfig, spec: str) -> type[Client]:
    """The client that `spec` names, training as the config's strategy has its clients do."""
    kind, training = client_class(spec), strategy_class(config.strategy).local_training
    if issubclass(kind, training):
        return kind
    return training if kind is Client else type(kind.__name__, (kind, training), {})


def budgets(config: RunConfig) -> list[Budget | None]:
    """Each client's, under the config's strategy. One that trains for itself sends nothing, and needs none."""
    kind = strategy_class(config.strategy)
    if not config.epsilon or kind.is_baseline:
        return [None] * config.clients
    models = kind.trains * (1 + kind.needs_standalone)
    return [budget_of(config, c, models=models, has_summary=kind.needs_summaries) for c in range(config.clients)]


def check_private(config: RunConfig, schema: Schema) -> None:
    """Raise `InputError` if, under `epsilon`, something would leave a site that the accounting does not cover."""
    strategy, name = strategy_class(config.strategy), plugins.short_name(config.strategy)
    others = [spec for spec in config.kinds if (kind := client_class(spec)) is not Client and not kind.cheats]
    for applies, reason in (
        (not schema.has_rows, "a game has no rows"),
        (strategy.pools_data, f"{name} pools the rows themselves"),
        (
            strategy.needs_losses or strategy.local_training is not Client,
            f"{name} has its clients send more than updates",
        ),
        (
            others,
            f"one row can change what the client {plugins.short_name(''.join(others[:1]))} does with all the rest",
        ),
        (config.identities > 1, "identities would release a member's rows several times"),
        (config.folds > 1 or config.final or config.tune, "folds, --final and tune train on the rows again"),
    ):
        if config.epsilon and applies:
            raise InputError(f"--epsilon cannot cover this job: {reason}. Leave one of the two out.")


def changed_options(config: RunConfig) -> list[str]:
    """The strategy's options that are not at their defaults, as NAME.KEY=VALUE."""
    options = plugins.options_of(strategy_class(config.strategy), config.strategy, config.options)
    changed = options.model_dump(mode="json", exclude_defaults=True)
    name = plugins.short_name(config.strategy)
    return [f"{name}.{key}={plugins.short_name(str(value))}" for key, value in changed.items()]


def functions_of(config: RunConfig) -> dict[str, Any]:
    """The model, data set, partition and valuations that are plug-ins, by their specs."""
    specs: list[tuple[plugins.PluginKind, Any]] = [
        ("dataset", config.dataset),
        ("partition", config.partition),
        ("model", config.features),
        ("score", config.score),
    ]
    specs += [("valuation", section.get("valuation", "")) for section in config.options.values()]
    named = [(kind, spec) for kind, spec in specs if isinstance(spec, str) and plugins.is_plugin(kind, spec)]
    return {config.model: plugins.load("model", config.model)} | {
        spec: plugins.load(kind, spec) for kind, spec in named
    }


def relocated(config: RunConfig, move: Callable[[str], str]) -> RunConfig:
    """`config` with `move` applied to every setting that may name a plug-in's file."""
    keys = ("strategy", "client", "model", "features", "dataset", "partition", "score")
    specs = {key: move(getattr(config, key)) for key in keys}
    options = {
        name: {key: move(value) if key == "valuation" else value for key, value in section.items()}
        for name, section in config.options.items()
    }
    return config.model_copy(update={**specs, "mix": tuple(map(move, config.mix)), "options": options})


def check_sections(config: RunConfig, strategies: list[str], clients: list[str], partitions: list[str]) -> None:
    """Every section must belong to a plug-in, and suit it, whether or not this job uses that plug-in."""
    owners = {name: plugins.load("task", name) for name in plugins.installed("task") if name in config.options}
    owners |= {
        plugins.short_name(spec): found
        for partition in partitions
        for spec, found in functions_of(config.model_copy(update={"partition": partition})).items()
    }
    for kind, specs, find in (
        ("strategy", strategies, strategy_class),
        ("client", [*clients, *config.mix], client_class),
    ):
        named = [name for name in plugins.installed(kind) if name in config.options]
        owners |= {plugins.short_name(spec): find(spec) for spec in [*named, *specs]}
    for name in config.options:
        if name not in owners:
            own = [key for key, value in config if isinstance(value, Settings)]
            own += [name for name in plugins.installed("task") if plugins.load("task", name).Options.model_fields]
            known = {*own, *owners, *plugins.installed("strategy"), *plugins.installed("client")}
            raise unknown("section of settings", name, sorted(known))
        plugins.options_of(owners[name], name, config.options)


def _subclass(kind: plugins.PluginKind, spec: str, base: type) -> Any:
    found = plugins.load(kind, spec)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{spec} is not a {kind}. Make it a subclass of fedfair.{base.__name__}.")
    return found


def has_fixed_rows(config: RunConfig, schema: Schema) -> bool:
    """Whether a summary from the first round speaks for a member to the end: not in a game, a stream or acquisition."""
    return schema.has_rows and not config.stream.slices and not config.pool_share


def can_serve(config: RunConfig, schema: Schema) -> bool:
    """A strategy that trains nothing needs all of each member's rows at once, and few enough members to value."""
    return strategy_class(config.strategy).trains or (has_fixed_rows(config, schema) and config.clients <= MOST_PLAYERS)
