"""Finding what users can replace: by entry point, `file.py:Name`, `module:Name`, or as an object in Python."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from inspect import Parameter, isfunction, signature
from pathlib import Path
from types import ModuleType
from typing import Any, Literal
from zlib import crc32

from pydantic import create_model

from fedfair.config.base import Settings
from fedfair.config.sources import gather
from fedfair.errors import InputError, unknown

PluginKind = Literal["strategy", "client", "model", "valuation", "dataset", "partition", "score", "estimator", "task"]
Sections = Mapping[str, Mapping[str, Any]]
FILE_MODULES = "fedfair_plugin_"
IN_MEMORY = "<python>"
"""The source of a plug-in that has no importable name."""
_TOLD = ("kind", "vocabulary", "rng", "model", "validate")
"""The parameters that fedfair fills in, for a function that has them."""
_LISTS = ("strategy", "client", "mix")
_SINGLE = ("model", "features", "dataset", "valuation", "partition", "score", "estimator")
_objects: ContextVar[dict[str, object]] = ContextVar("objects")


@contextmanager
def holding(objects: dict[str, object] | None = None) -> Iterator[dict[str, object]]:
    """Within the block, and no longer, the Python objects among a job's settings can be found by name."""
    token = _objects.set(held := {} if objects is None else objects)
    try:
        yield held
    finally:
        _objects.reset(token)


@cache
def installed(kind: PluginKind) -> dict[str, EntryPoint]:
    """The plug-ins of a kind that have a name, built-in or not."""
    group = "fedfair.strategies" if kind == "strategy" else f"fedfair.{kind}s"
    return {point.name: point for point in sorted(entry_points(group=group), key=lambda point: point.name)}


def is_plugin(kind: PluginKind, spec: str) -> bool:
    """Whether `spec` names a plug-in, where a setting also takes other names or paths."""
    source, _, name = spec.rpartition(":")
    has_source = source not in ("", "column") and name.isidentifier() and not Path(spec).exists()
    return has_source or spec.endswith(".py") or spec in installed(kind)


def load(kind: PluginKind, spec: str) -> Any:
    """The object that `spec` names."""
    source, colon, name = spec.rpartition(":")
    if not colon:
        if spec.endswith(".py"):
            raise InputError(f"Name the {kind} in {spec} too: write {spec}:Name.")
        if spec not in installed(kind):
            raise unknown(kind, spec, installed(kind))
        return installed(kind)[spec].load()
    if source == IN_MEMORY:
        if name not in _objects.get({}):
            raise InputError(f"The {kind} {name} was an object in Python. Pass it again, or give file.py:{name}.")
        return _objects.get()[name]
    try:
        if source.endswith(".py"):
            path = Path(source).expanduser().resolve()
            module = _run_file(path, path.stat().st_mtime_ns)
        else:
            module = import_module(source)
    except Exception as error:  # a user's module may raise anything
        raise InputError(f"Cannot load the {kind} from {source}: {type(error).__name__}: {error}.") from error
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise unknown(f"{kind} in {source}", name, own)
    return getattr(module, name)


def spec_of(kind: str, found: object) -> str:
    """The name under which `load` gives `found` back. What has none of its own is called own_KIND."""
    name = getattr(found, "__name__", "")
    name = name if isinstance(name, str) and name.isidentifier() else f"own_{kind}"
    if _objects.get().setdefault(name, found) is not found:
        raise InputError(f"Two plug-ins are called {name}. Give each its own name of letters, digits and _.")
    return f"{IN_MEMORY}:{name}"


def short_name(spec: str) -> str:
    """What a plug-in is called in tables, and the name of its section of the settings."""
    return spec if spec.startswith("column:") else spec.rpartition(":")[2]


def anchored(spec: str, folder: Path = Path()) -> str:
    """`spec` with any file's path made absolute, so that a saved config works from any folder."""
    source, _, name = spec.rpartition(":")
    return f"{(folder / Path(source).expanduser()).resolve()}:{name}" if source.endswith(".py") else spec


def declared_options(found: Any) -> type[Settings]:
    """A class's `Options`, or a function's keyword-only parameters."""
    if isfunction(found):
        parameters = signature(found, eval_str=True).parameters.values()
        return settings_of(p for p in parameters if p.kind == Parameter.KEYWORD_ONLY and p.name not in _TOLD)
    return getattr(found, "Options", Settings) if isinstance(found, type) else Settings


def options_of(found: Any, spec: str, sections: Sections) -> Settings:
    """A plug-in's checked settings, from the section that bears its name."""
    return declared_options(found).parse(sections.get(short_name(spec), {}), short_name(spec))


def settings_of(parameters: Iterable[Parameter]) -> type[Settings]:
    """Settings with the names, types and defaults of `parameters`."""
    fields: dict[str, Any] = {
        p.name: (Any if p.annotation is p.empty else p.annotation, ... if p.default is p.empty else p.default)
        for p in parameters
    }
    return create_model("Options", __base__=Settings, **fields) if fields else Settings


def bound(kind: PluginKind, spec: str, sections: Sections) -> Callable[..., Any]:
    """The function that `spec` names, with its options filled in. Other keywords reach it only if it has them."""
    found = load(kind, spec)
    if not callable(found):
        raise InputError(f"The {kind} {spec} is not a function. See docs/extending.md for what it must be.")
    return partial(_call, partial(found, **dict(options_of(found, spec, sections))), set(signature(found).parameters))


def _call(function: Callable[..., Any], wanted: set[str], *args: object, **offered: object) -> Any:
    return function(*args, **{name: value for name, value in offered.items() if name in wanted})


@cache
def _run_file(path: Path, _modified: int) -> ModuleType:
    """Run a file once, and again after it is edited, as in a notebook."""
    spec = spec_from_file_location(f"{FILE_MODULES}{crc32(bytes(path))}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def given_settings(config: str | Path | None, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A TOML file's settings, with `keywords` over them. Each Python object gives way to a name for it."""
    return gather(config, _named(keywords))


def _named(settings: Mapping[str, Any]) -> dict[str, Any]:
    def spec(kind: str, found: object) -> object:
        return found if isinstance(found, str | Path | int | float | None) else spec_of(kind, found)

    named: dict[str, Any] = {}
    for key, value in settings.items():
        kind = key.rpartition(".")[2]
        several = isinstance(value, list | tuple)
        if kind == "partition" and several and all(isinstance(each, str) or callable(each) for each in value):
            named[key] = [spec(kind, each) for each in value]
        elif kind in _LISTS or kind in _SINGLE:
            named[key] = [spec(kind, each) for each in value] if several and kind in _LISTS else spec(kind, value)
        else:
            named[key] = _named(value) if isinstance(value, Mapping) else value
    return named
