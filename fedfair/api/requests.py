"""From a call's keywords to settings that can be saved: each Python object gives way to a name for it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fedfair import plugins
from fedfair.config.sources import gather
from fedfair.errors import InputError

_LISTS = ("strategy", "client", "mix")
_SINGLE = ("model", "dataset", "valuation", "partition")


def given_settings(config: str | Path | None, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A TOML file's settings, with `keywords` over them."""
    return gather(config, _named(keywords, {}))


def _named(settings: Mapping[str, Any], seen: dict[str, object]) -> dict[str, Any]:
    def spec(kind: str, found: object) -> object:
        if isinstance(found, str | Path | int | float | None):
            return found
        if seen.setdefault(name := plugins.spec_of(kind, found), found) is not found:
            called = plugins.short_name(name)
            raise InputError(f"Two plug-ins are called {called}. Give each its own name of letters, digits and _.")
        return name

    named: dict[str, Any] = {}
    for key, value in settings.items():
        kind = key.rpartition(".")[2]
        several = isinstance(value, list | tuple)
        if kind == "partition" and several and all(isinstance(each, str) or callable(each) for each in value):
            named[key] = [spec(kind, each) for each in value]
        elif kind in _LISTS or kind in _SINGLE:
            named[key] = [spec(kind, each) for each in value] if several and kind in _LISTS else spec(kind, value)
        else:
            named[key] = _named(value, seen) if isinstance(value, Mapping) else value
    return named
