"""Finding strategies, clients and models: by entry point, `file.py:Name` or `module:Name`."""

import sys
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, Literal
from zlib import crc32

from fedfair.errors import InputError, unknown

Kind = Literal["strategy", "client", "model"]
_GROUPS = {"strategy": "fedfair.strategies", "client": "fedfair.clients", "model": "fedfair.models"}


@cache
def installed(kind: Kind) -> dict[str, EntryPoint]:
    """The plug-ins of a kind that have a name, built-in or not."""
    return {point.name: point for point in sorted(entry_points(group=_GROUPS[kind]), key=lambda p: p.name)}


def load(kind: Kind, spec: str) -> Any:
    """The class or function that `spec` names."""
    source, colon, name = spec.rpartition(":")
    if not colon:
        if spec.endswith(".py"):
            raise InputError(f"Name the {kind} in {spec} too: write {spec}:Name.")
        if spec not in installed(kind):
            raise unknown(kind, spec, installed(kind))
        return installed(kind)[spec].load()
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


def short_name(spec: str) -> str:
    """What a plug-in is called in tables, and the name of its section of the settings."""
    return spec.rpartition(":")[2]


def anchored(spec: str) -> str:
    """`spec` with any file's path made absolute, so that a saved config works from any folder."""
    source, _, name = spec.rpartition(":")
    return f"{Path(source).expanduser().resolve()}:{name}" if source.endswith(".py") else spec


@cache
def _run_file(path: Path, _modified: int) -> ModuleType:
    """Run a file once, and again after it is edited, as in a notebook."""
    spec = spec_from_file_location(f"fedfair_plugin_{crc32(bytes(path))}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
