"""Merging the places that settings come from: a TOML file, then keywords or flags, then `--set`."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fedfair.errors import InputError

_DEEPEST = 20


def gather(file: str | Path | None, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """All given settings, in their TOML shape. `None` means not given; the keyword `set` holds dotted paths."""
    values = read_toml(Path(file)) if file is not None else {}
    given = {key: value for key, value in keywords.items() if value is not None}
    assigned = given.pop("set", {})
    if "no_standalone" in given:
        given["standalone"] = not given.pop("no_standalone")
    if not isinstance(assigned, Mapping):
        assigned = assignments([assigned] if isinstance(assigned, str) else assigned)
    for path, value in [*given.items(), *assigned.items()]:
        if path.count(".") > _DEEPEST:
            raise InputError(f"The setting {path[:40]}… is nested too deeply. Write it as SECTION.KEY.")
        for key in reversed(path.split(".")):
            value = {key: value}
        values = merged(values, value)
    return values


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `over` laid on top, section by section. A dash in a key is an underscore."""
    result = dict(base)
    for key, value in over.items():
        if isinstance(value, Mapping):  # a section keeps its plug-in's name, dashes and all
            below = result.get(key)
            result[key] = merged(below if isinstance(below, Mapping) else {}, value)
        else:
            result[key.replace("-", "_")] = value
    return result


def assignments(texts: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` texts. A value is TOML where it parses as such, and otherwise plain text."""
    values = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--set {text} has no value. Write it as KEY=VALUE, as in --set cgsv.beta=2.")
        try:
            values[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError, RecursionError:
            values[key.strip()] = value.strip()
    return values


def read_toml(path: Path) -> dict[str, Any]:
    """The settings in a TOML file."""
    try:
        return merged({}, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a TOML file.") from error
    except RecursionError:
        raise InputError(f"{path} nests its settings too deeply. They need two levels at most.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Mend that, and save it as UTF-8.") from error


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Each setting under its dotted path."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat
