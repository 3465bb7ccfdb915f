"""Data that comes from a user's own Python: arrays, torch Datasets, and lists that say who holds which rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from fedfair.data.arrays import Part, from_named_arrays
from fedfair.data.dataset import Dataset
from fedfair.errors import InputError

MOST_BYTES = 8 * 10**9
_FORMS = "a DataFrame, a torch Dataset of (input, label), a pair of those for training and test, or a dict of arrays"


def from_object(found: Any, name: str) -> Dataset:
    """A data set from one of `_FORMS`, the DataFrame aside."""
    if isinstance(found, Mapping):
        return from_named_arrays({str(key): np.asarray(value) for key, value in found.items()}, name)
    sets = found if isinstance(found, tuple) and len(found) == 2 else (found,)
    arrays = {}
    for part, each in zip(("train", "test"), sets, strict=False):
        if isinstance(each, np.ndarray | torch.Tensor | str) or not hasattr(each, "__len__") or not len(each):
            raise InputError(f"The data set {name} holds a {type(each).__name__} or nothing. Give {_FORMS}.")
        arrays[f"x_{part}"], arrays[f"y_{part}"] = _read(each, name)
    return from_named_arrays(arrays, name)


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
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            first = np.asarray(items[0][0])
            if (size := first.nbytes * len(items)) > MOST_BYTES:
                raise ValueError(f"it would take {size / 1e9:,.0f} GB, and the limit is {MOST_BYTES / 1e9:.0f}")
            x, y = np.empty((len(items), *first.shape), first.dtype), []
            for row in range(len(items)):
                inputs, label = items[row]
                if np.shape(inputs := np.asarray(inputs)) != first.shape:
                    raise ValueError(f"item {row} has shape {inputs.shape}, and the first has {first.shape}")
                x[row] = inputs
                y.append(np.asarray(label))
            return x, np.array(y)
    except Exception as error:  # a user's Dataset may raise anything
        raise InputError(f"Cannot read the data set {name}: {error}. Give {_FORMS}.") from error
