"""State that outlives a round, as plain bytes and back. Reading it runs no code and imports nothing."""

import json
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from inspect import isclass, ismodule, isroutine
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray
from torch import Tensor, from_numpy

Bytes = NDArray[np.uint8]
Saved = Mapping[str, Bytes]
_SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, Counter, OrderedDict, defaultdict)}
_ATOMS = (type(None), bool, int, float, str)


def to_bytes(attributes: Mapping[str, Any], fixtures: Mapping[str, object] | None = None) -> dict[str, Bytes]:
    """`attributes` as named byte arrays. `fixtures` are objects that the reader has too, by name."""
    writer, tree = _Writer(fixtures or {}), {}
    for name, value in attributes.items():
        try:
            tree[name] = writer.node(value)
        except TypeError as error:
            raise TypeError(
                f"self.{name.rpartition('.')[2]} holds a {error}, which cannot be kept between rounds; "
                "keep arrays, tensors, numbers and text, or lists and dicts of those"
            ) from None
    buffers = {str(place): buffer for place, buffer in enumerate(writer.buffers)}
    return {"tree": np.frombuffer(json.dumps(tree).encode(), np.uint8)} | buffers


def from_bytes(stored: Saved, fixtures: Mapping[str, object] | None = None) -> dict[str, Any]:
    """The inverse of `to_bytes`. An attribute that holds a fixture which is gone is left out."""
    reader, attributes = _Reader(stored, fixtures or {}), {}
    for name, node in json.loads(stored["tree"].tobytes()).items():
        with suppress(_Gone):
            attributes[name] = reader.value(node)
    return attributes


class _Gone(Exception):
    pass


# Classes, as a closure that calls itself is a cycle, and would hold its arrays until the next collection.
class _Writer:
    def __init__(self, fixtures: Mapping[str, object]) -> None:
        self.buffers: list[Bytes] = []
        self._held: dict[int, object] = {}  # alive to the end, as their ids are keys
        self._nodes: dict[int, Any] = {id(fixture): ["fixture", name] for name, fixture in fixtures.items()}

    def node(self, value: Any) -> Any:
        kind, node = type(value), self.node
        if kind in _ATOMS:
            return value
        if id(value) in self._nodes:  # clients that share a model share its bytes
            return self._nodes[id(value)]
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            by_columns = value.flags.f_contiguous and not value.flags.c_contiguous
            self.buffers.append(np.ravel(value, "F" if by_columns else "C").view(np.uint8))
            facts = dtype_to_descr(value.dtype), value.shape, by_columns, value.flags.writeable, kind is np.ndarray
            return self._nodes.setdefault(id(value), ["array", len(self.buffers) - 1, node(facts)])
        if kind is Tensor:
            return ["tensor", node(self._held.setdefault(id(value), value.detach().cpu().numpy()))]
        if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
            return ["generator", node(dict(value.bit_generator.state))]
        if _SEQUENCES.get(kind.__name__) is kind:
            return [kind.__name__, getattr(value, "maxlen", None), [node(item) for item in value]]
        if _MAPPINGS.get(kind.__name__) is kind:
            factory = getattr(value, "default_factory", None)
            return [kind.__name__, node(factory), [[node(key), node(item)] for key, item in value.items()]]
        raise TypeError(kind.__name__)


class _Reader:
    def __init__(self, stored: Saved, fixtures: Mapping[str, object]) -> None:
        self._stored = stored
        self._fixtures = fixtures
        self._arrays: dict[int, Any] = {}

    def value(self, node: Any) -> Any:
        value = self.value
        match node:
            case ["fixture", name]:
                if name not in self._fixtures:
                    raise _Gone
                return self._fixtures[name]
            case ["tensor", array]:
                return from_numpy(value(array))
            case ["generator", position]:
                (bits := np.random.PCG64()).state = value(position)
                return np.random.Generator(bits)
            case ["array", place, facts]:
                if place not in self._arrays:
                    layout, shape, by_columns, writeable, is_array = value(facts)
                    array = self._stored[str(place)].copy().view(descr_to_dtype(layout))
                    array = array.reshape(shape, order="F" if by_columns else "C")
                    array.flags.writeable = writeable
                    self._arrays[place] = array if is_array else array[()]
                return self._arrays[place]
            case [kind, longest, items] if kind in _SEQUENCES:
                return deque(map(value, items), longest) if kind == "deque" else _SEQUENCES[kind](map(value, items))
            case [kind, factory, pairs]:
                entries = {value(key): value(item) for key, item in pairs}
                return defaultdict(value(factory), entries) if kind == "defaultdict" else _MAPPINGS[kind](entries)
        return node


class NamedState:
    """Saves and restores the attributes of freshly set-up objects, and of the helper objects that they hold.

    Each is known by its path, such as strategy.screen.cleared, so a plug-in may be mended between the two.
    """

    def __init__(self, roots: Mapping[str, object], constant: tuple[type, ...]) -> None:
        self._constant = (*constant, partial, Path, range)
        self._fixtures: dict[str, object] = {}
        self._holders: dict[int, str] = {}
        for name, root in roots.items():
            self._gather(name, root)

    def save(self, **more: object) -> dict[str, Bytes]:
        """Every attribute, and `more`."""
        holders = {path: vars(self._fixtures[path]) for path in self._holders.values()}
        own = {f"{path}.{name}": value for path, attributes in holders.items() for name, value in attributes.items()}
        return to_bytes(own | more, self._fixtures)

    def restore(self, stored: Saved) -> dict[str, Any]:
        """Put the attributes back, and return what else was saved."""
        values = from_bytes(stored, self._fixtures)
        for key in [key for key in values if "." in key]:
            (path, _, name), value = key.rpartition("."), values.pop(key)
            if id(holder := self._fixtures.get(path)) in self._holders:
                vars(holder)[name] = value
        return values

    def _gather(self, path: str, value: Any) -> None:
        inner: dict[str, object] = {}
        if isinstance(value, (*_ATOMS, np.ndarray, np.generic)):
            return
        if isinstance(value, dict):
            inner = {f"[{key!r}]": item for key, item in value.items()} | {"()": getattr(value, "default_factory", 0)}
        elif isinstance(value, list | tuple | deque):
            inner = {f"[{place}]": item for place, item in enumerate(value)}
        elif isinstance(value, self._constant) or isroutine(value) or isclass(value) or ismodule(value):
            self._fixtures[path] = value
        elif hasattr(value, "__dict__") and type(value).__module__.partition(".")[0] != "torch":
            self._fixtures[path] = value
            if self._holders.setdefault(id(value), path) == path:
                inner = {f".{name}": item for name, item in vars(value).items()}
        for step, item in inner.items():
            self._gather(path + step, item)
