"""Data sets that are arrays of images or of numeric features, and the .npz files that hold them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedfair.config.recipes import DataKind
from fedfair.data.dataset import Dataset, Encoding, Schema
from fedfair.errors import InputError
from fedfair.npy import reading_npz
from fedfair.vectors import Floats, Ints

Part = tuple[NDArray[Any], NDArray[Any]]
MOST_CLASSES = 1_000
_KERAS = [("x_train", "y_train"), ("x_val", "y_val"), ("x_test", "y_test")]
_MEDMNIST = [(f"{part}_images", f"{part}_labels") for part in ("train", "val", "test")]
_CHANNELS = (1, 2, 3, 4)
_SCALING_VALUES = 2**23


def read_npz(path: Path, notes: tuple[str, ...] = ()) -> Dataset:
    """An .npz file with Keras's keys or MedMNIST's. Only the training arrays are required."""
    with reading_npz(path, "Save plain arrays with numpy.savez.") as file:
        arrays = {key.lower(): file[key] for key in file}
    return from_named_arrays(arrays, path, notes)


def from_named_arrays(arrays: Mapping[str, NDArray[Any]], path: Path | str, notes: tuple[str, ...] = ()) -> Dataset:
    """A data set from arrays with Keras's names or MedMNIST's. Messages say that they are in `path`."""
    train, validation, test = _MEDMNIST if "train_images" in arrays else _KERAS
    present = [train] + [pair for pair in (validation, test) if set(pair) & set(arrays)]
    if missing := [key for pair in present for key in pair if key not in arrays]:
        raise InputError(
            f"{path} lacks {' and '.join(missing)}; it holds {', '.join(arrays) or 'nothing'}. "
            "Name its arrays x_train, y_train, x_test and y_test."
        )
    parts = [_checked(arrays[x], arrays[y], f"{x} in {path}", y) for x, y in present]
    if len({x.shape[1:] for x, _ in parts}) > 1:
        shapes = " and ".join(f"{x} {arrays[x].shape[1:]}" for x, _ in present)
        raise InputError(f"The examples in {path} differ in shape: {shapes}. Give them one shape.")
    return from_arrays(parts, has_test=test in present, notes=notes)


def from_arrays(parts: Sequence[Part], *, has_test: bool, notes: tuple[str, ...] = ()) -> Dataset:
    """A data set from (inputs, labels) pairs, of which the last may be its test set."""
    x = _channels_first(np.concatenate([inputs for inputs, _ in parts]))
    classes, labels = np.unique(np.concatenate([labels for _, labels in parts]), return_inverse=True)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"The labels take {len(classes):,} distinct value(s), and must name 2 to {MOST_CLASSES:,} classes."
        )
    kind: DataKind = "features" if x.ndim == 2 else "digits" if x.shape[1:] == (1, 28, 28) else "pictures"
    return Dataset(
        kind=kind,
        schema=Schema(tuple(map(str, classes))),
        labels=labels.astype(np.int64),
        fit_encoding=lambda rows: _standardising(x, rows),
        test_rows=len(parts[-1][1]) if has_test else 0,
        notes=notes,
    )


def _checked(x: NDArray[Any], y: NDArray[Any], x_name: str, y_name: str) -> Part:
    if x.dtype.kind not in "biuf" or not 1 <= x.ndim <= 4 or not x.size:
        raise InputError(f"{x_name} is {x.dtype} of shape {x.shape}: it must hold images or rows of numbers.")
    if x.dtype.kind == "f" and not np.isfinite(x).all():
        raise InputError(f"{x_name} holds NaN or infinity. Fill those in, or give the data as a table.")
    if y.ndim == 2 and y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    if y.shape not in ((len(x),), (len(x), 1)):
        raise InputError(f"{x_name} has {len(x):,} examples, but {y_name} has shape {y.shape}: give one label each.")
    if y.dtype.kind == "f":
        if not np.isfinite(y).all() or (y != y.round()).any():
            raise InputError(f"{y_name} holds fractions or NaN. Labels must name classes, such as 0, 1, 2.")
        y = y.astype(np.int64)
    return x, y.ravel()


def _channels_first(x: NDArray[Any]) -> NDArray[Any]:
    if x.ndim in (1, 3):
        return x[:, None]
    if x.ndim == 4 and x.shape[3] in _CHANNELS:
        return x.transpose(0, 3, 1, 2)
    return x


def _standardising(x: NDArray[Any], rows: Ints) -> Encoding:
    """Zero mean and unit variance for each channel or feature, judged on `rows`."""
    if x.ndim == 4:  # a few million pixels pin a channel's mean
        rows = rows[:: 1 + len(rows) * x[0].size // _SCALING_VALUES]
    seen, others = x[rows], (0, *range(2, x.ndim))
    mean = seen.mean(axis=others, keepdims=True, dtype=np.float64)
    spread = seen.std(axis=others, keepdims=True, dtype=np.float64)
    spread[spread <= 1e-12 * np.abs(mean)] = 1
    # Wide numbers are centred before they are narrowed, or a timestamp would lose its digits.
    working = np.promote_types(x.dtype, np.float32)

    def inputs(wanted: Ints) -> Floats:
        values = x[wanted].astype(working, copy=False)
        values -= mean.astype(working)
        values /= spread.astype(working)
        return values.astype(np.float32, copy=False)

    return Encoding(inputs, {"mean": mean.ravel().tolist(), "std": spread.ravel().tolist()})
