"""Data that comes from a user's own Python: arrays, torch Datasets, and lists that say who holds which rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader
from torch.utils.data import Dataset as TorchDataset

from fedfair.data.arrays import Named, Part
from fedfair.data.dataset import Dataset
from fedfair.errors import InputError

MOST_BYTES = 8 * 10**9
_LOOKED_AT = 10
_FORMS = (
    "a DataFrame, a torch Dataset of (input, label), a pair of those for training and test, a dict of arrays, "
    "or a dict or list with one of these a client"
)
_LABEL_KEYS = ("label", "labels", "y", "target", "class")
_INPUT_KEYS = ("x", "image", "img", "input", "inputs", "input_ids", "pixel_values", "features")


def by_site(found: Any, name: str) -> dict[str, Any]:
    """The clients' parts of `found` by their names, if it is split already; or else all of it, under `name`."""
    entries = list(found.values()) if isinstance(found, Mapping) else found if isinstance(found, list | tuple) else []
    is_pair = isinstance(found, tuple) and len(found) == 2
    if not entries or is_pair or not all(map(_holds_rows, entries[:_LOOKED_AT])):
        return {name: found}
    if isinstance(found, Mapping) and set(found) <= {"train", "validation", "test"}:
        return {name: tuple(found[part] for part in ("train", "test") if part in found)}
    return dict(zip(map(str, found if isinstance(found, Mapping) else range(len(found))), entries, strict=True))


def named_arrays(found: Any, name: str) -> Named:
    """One of `_FORMS` under Keras's names."""
    if isinstance(found, Mapping):
        arrays = {str(key).lower(): _plain(value) for key, value in found.items()}
        return {f"{key}_train" if key in ("x", "y") else key: array for key, array in arrays.items()}
    sets = found if isinstance(found, tuple) and len(found) <= 2 and not _is_pair(found) else (found,)
    arrays = {}
    for part, each in zip(("train", "test"), sets, strict=False):
        if isinstance(each, np.ndarray | torch.Tensor | str) or not hasattr(each, "__len__") or not len(each):
            raise InputError(f"The data set {name} holds a {type(each).__name__} or nothing. Give {_FORMS}.")
        arrays[f"x_{part}"], arrays[f"y_{part}"] = map(_plain, each) if _is_pair(each) else _read(each, name)
    return arrays


def with_owners(dataset: Dataset, lists: Any) -> Dataset:
    """`dataset` with a site for each list of row numbers, or for each name of a dict of such lists."""
    if not isinstance(lists, Mapping | Sequence | np.ndarray) or not len(lists):
        raise InputError("A partition gives a list of row numbers for each client, or a dict of such lists by name.")
    named = dict(lists.items() if isinstance(lists, Mapping) else enumerate(lists))
    owners, last = np.full(len(dataset.labels), -1), len(dataset.labels) - dataset.test_rows - 1
    for client, (name, listed) in enumerate(named.items()):
        rows = np.asarray(listed)
        if rows.ndim != 1 or not len(rows) or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() > last:
            raise InputError(f"The rows of client {name} must be one or more whole numbers from 0 to {last:,}.")
        if (owners[rows] >= 0).any() or len(np.unique(rows)) < len(rows):
            raise InputError(f"Client {name} lists a row that is already taken. Give each row to one client, once.")
        owners[rows] = client
    return replace(dataset, sites=owners, site_names=tuple(map(str, named)))


def _read(items: Any, name: str) -> Part:
    """Every item, once. A random transform is seeded, so that each run sees the same rows."""
    items = items.dataset if isinstance(items, DataLoader) else items
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            first = _example(items[0])[0]
            if (size := first.nbytes * len(items)) > MOST_BYTES:
                raise ValueError(f"it would take {size / 1e9:,.0f} GB, and the limit is {MOST_BYTES / 1e9:.0f}")
            x, y = np.empty((len(items), *first.shape), first.dtype), []
            for row in range(len(items)):
                inputs, label = _example(items[row])
                if inputs.shape != first.shape:
                    raise ValueError(f"item {row} has shape {inputs.shape}, and the first has {first.shape}")
                x[row] = inputs
                y.append(label)
            return x, np.array(y)
    except Exception as error:  # a user's Dataset may raise anything
        raise InputError(f"Cannot read the data set {name}: {error}. Give {_FORMS}.") from error


def _example(item: Any) -> Part:
    if isinstance(item, Mapping):
        label = next((key for key in item if str(key).lower() in _LABEL_KEYS), None)
        others = [key for key in item if key != label]
        inputs = others if len(others) == 1 else [key for key in others if str(key).lower() in _INPUT_KEYS]
        if label is None or len(inputs) != 1:
            raise ValueError(f"its rows have the keys {', '.join(map(str, item))}; call two of them input and label")
        item = item[inputs[0]], item[label]
    inputs, label = item
    return _plain(inputs), _plain(label)


def _plain(values: Any) -> Any:
    if torch.is_tensor(values):
        values = values.detach().cpu()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    return np.asarray(values)


def _is_pair(found: Any) -> bool:
    """Whether it is (inputs, labels) of many rows."""
    is_two = isinstance(found, tuple | list) and len(found) == 2
    return is_two and all(getattr(each, "ndim", 0) for each in found) and len(found[0]) == len(found[1]) > 1


def _holds_rows(entry: Any) -> bool:
    """Whether an entry of a list or a dict is a data set, and not one row or one array."""
    if isinstance(entry, Mapping):
        return "x_train" in entry or _is_pair(tuple(entry.values()))
    if isinstance(entry, tuple | list):
        return _is_pair(entry) or (
            bool(entry) and all(isinstance(each, tuple | Mapping | TorchDataset) for each in entry)
        )
    return isinstance(entry, pd.DataFrame | TorchDataset | DataLoader)
