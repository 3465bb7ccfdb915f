"""fedfair inside Flower: the apps that `fedfair export` names, and any rule in a ServerApp of your own."""

from functools import cache
from pathlib import Path
from typing import Any

from fedfair.api.deployment import App
from fedfair.api.parts import options_of, strategy_class
from fedfair.api.requests import given_settings
from fedfair.config.run import RunConfig
from fedfair.errors import InputError
from fedfair.federation.client_app import SiteApp
from fedfair.federation.guest import Guest, Score
from fedfair.federation.server_app import serving


def strategy(rule: Any, *, clients: int, validate: Score | None = None, **settings: Any) -> Guest:
    """A Flower strategy that plays `rule`, a name or a class, with a ClientApp that was written for FedAvg.

    `validate` scores an ArrayRecord, higher being better, for the rules that need that. Other keywords are
    settings, as for `fedfair.run`.
    """
    given = given_settings(None, {"strategy": rule, "clients": clients, "lr_decay": 1} | settings)
    config = RunConfig.from_toml(given)
    kind = strategy_class(config.strategy)
    if kind.pools_data:
        raise InputError(f"{config.strategy} needs everyone's rows in one place. Use `fedfair run` for it.")
    options = options_of(kind, config.strategy, config)
    return Guest(lambda federation: kind(federation, options), config, validate)


def server_app(folder: Path) -> Any:
    """The ServerApp of the exported app in `folder`."""
    return serving(lambda grid, run: _app(folder).serve(grid, run))


def client_app(folder: Path) -> SiteApp:
    """The ClientApp of the exported app in `folder`."""
    return SiteApp(lambda node, run: _app(folder).site(node, run))


@cache
def _app(folder: Path) -> App:
    return App(folder)
