"""Data sets that are arrays, and the .npz files that hold them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fedfair.config.recipes import DataKind
from fedfair.data.dataset import Dataset, Encoding, Inputs, Labels, Schema, is_measured
from fedfair.data.tables.spelling import listing
from fedfair.errors import InputError
from fedfair.npy import reading_npz
from fedfair.vectors import Floats, Ints

Part = tuple[NDArray[Any], NDArray[Any]]
Named = Mapping[str, NDArray[Any]]
MOST_CLASSES = 1_000
_KERAS = [("x_train", "y_train"), ("x_val", "y_val"), ("x_test", "y_test")]
_MEDMNIST = [(f"{part}_images", f"{part}_labels") for part in ("train", "val", "test")]
_CHANNELS = (1, 2, 3, 4)
_MOST_UNSEEN = 0.05
_SCALING_VALUES = 2**23


class Form(NamedTuple):
    """How arrays reach a model."""

    moves_channels: bool
    is_scaled: bool = True
    are_ids: bool = False


FormFor = Callable[[Inputs, Labels, int], Form]
"""Given the training inputs, their labels, and the number of classes."""


def usual_form(x: Inputs, _labels: Labels, _classes: int) -> Form:
    """What the built-in models take."""
    return Form(is_image(x))


class Reading(NamedTuple):
    """What a user says about arrays."""

    task: str = "classes"
    missing: Sequence[str] = ()
    """The labels that stand for none."""
    form_for: FormFor = usual_form


USUAL = Reading()


def read_npz(path: Path, notes: tuple[str, ...] = ()) -> Dataset:
    """An .npz file with Keras's keys or MedMNIST's. Only the training arrays are required."""
    return replace(from_sites({str(path): arrays_in(path)}), notes=notes)


def arrays_in(path: Path) -> Named:
    """The arrays of an .npz file."""
    with reading_npz(path, "Save plain arrays with numpy.savez.") as file:
        return {key.lower(): file[key] for key in file}


def from_sites(sites: Mapping[str, Named], reading: Reading = USUAL) -> Dataset:
    """A data set from arrays with Keras's names or MedMNIST's. If there are several sets of them, each is a site."""
    training: list[tuple[int, Part]] = []
    testing: list[tuple[int, Part]] = []
    for site, (name, arrays) in enumerate(sites.items()):
        train, validation, test = _MEDMNIST if "train_images" in arrays else _KERAS
        present = [train] + [pair for pair in (validation, test) if set(pair) & set(arrays)]
        if missing := [key for pair in present for key in pair if key not in arrays]:
            raise InputError(
                f"{name} lacks {' and '.join(missing)}; it holds {', '.join(arrays) or 'nothing'}. "
                "Name its arrays x_train, y_train, x_test and y_test."
            )
        for pair in present:
            x, y = _checked(arrays[pair[0]], arrays[pair[1]], f"{pair[0]} in {name}", pair[1])
            known = ~np.isin(y.astype(str), reading.missing) if reading.missing else slice(None)
            (testing if pair == test else training).append((site, (x[known], y[known])))
    owners, parts = zip(*training, *testing, strict=True)
    if len(shapes := dict.fromkeys(x.shape[1:] for x, _ in parts)) > 1:
        raise InputError(f"The examples in {listing(sites)} differ in shape: {listing(shapes)}. Give them one shape.")
    dataset = from_arrays(parts, test_rows=sum(len(y) for _, (_, y) in testing), reading=reading)
    if len(sites) == 1:
        return dataset
    return replace(dataset, sites=np.repeat(owners, [len(y) for _, y in parts]), site_names=tuple(sites))


def from_arrays(parts: Sequence[Part], *, test_rows: int = 0, reading: Reading = USUAL) -> Dataset:
    """A data set from (inputs, labels) pairs, whose last rows may be its test set."""
    x, y = map(np.concatenate, zip(*parts, strict=True))
    x, own, is_numeric = x[:, None] if x.ndim == 1 else x, len(y) - test_rows, y.dtype.kind in "iuf"
    if reading.task == "regression" and not is_numeric:
        raise InputError("The labels are not numbers. Leave out --task regression.")
    labels: Labels
    if reading.task == "regression" or (reading.task == "auto" and is_numeric and is_measured(y[:own])):
        schema, labels = Schema((), task="regression"), y.astype(np.float64)
        notes, cautions = ["The label is a number to predict (--task classes takes its values for classes)."], []
        if reading.task == "auto" and not (y % 1).any():
            notes, cautions = [], notes
    else:
        classes, labels, cautions = _classes(y, own)
        schema, notes = Schema(classes), [] if reading is USUAL else [f"The classes are {listing(classes, 20)}."]
    form = reading.form_for(x[:own], labels[:own], len(schema.classes))
    image, x = is_image(x), channels_first(x) if form.moves_channels else x
    kind: DataKind = "digits" if x.shape[1:] == (1, 28, 28) else "pictures" if image else "features"
    if not form.is_scaled:
        notes.append("The model gets its inputs as they were given. --set scale=true standardises them.")

    def fit_encoding(rows: Ints) -> Encoding:
        scaling = _scaling(x, rows, image) if form.is_scaled else {}
        return Encoding(
            lambda wanted: scaled(x[wanted], scaling, form.are_ids), scaling, None, tuple(notes), tuple(cautions)
        )

    schema = replace(schema, tokens=int(x.max()) + 1) if form.are_ids else schema
    kind = "numbers" if kind == "features" and not schema.classes else kind
    return Dataset(kind, schema, labels, fit_encoding, test_rows, further_scores=len(schema.classes) == 2)


def _classes(y: Labels, own: int) -> tuple[tuple[str, ...], Ints, list[str]]:
    """The classes, each row's code, and cautions. The first rows, `own`, are for training."""
    if y.dtype.kind == "f" and (y % 1).any():
        raise InputError("The labels hold fractions, so they name no classes. Use --task regression.")
    classes, codes = np.unique(y.astype(np.int64) if y.dtype.kind == "f" else y, return_inverse=True)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"The labels take {len(classes):,} distinct value(s), and must name 2 to {MOST_CLASSES:,} classes."
        )
    cautions = []
    if (unseen := ~np.isin(codes[own:], codes[:own])).any():
        fault = f"{unseen.mean():.0%} of the test labels are {listing(classes[np.unique(codes[own:][unseen])])}"
        cautions.append(f"{fault}, which no training row has: those have {listing(classes[np.unique(codes[:own])])}.")
        if unseen.mean() > _MOST_UNSEEN:
            raise InputError(f"{cautions[0]} Code both alike, or leave out the test arrays.")
    if classes.dtype.kind == "i" and len(classes) > 2 and classes[0] < 0 <= classes[1]:
        cautions.append(
            f"{classes[0]} is taken for a class. If it marks rows with no label, --set missing={classes[0]}."
        )
    return tuple(map(str, classes)), codes.astype(np.int64), cautions


def _checked(x: NDArray[Any], y: NDArray[Any], x_name: str, y_name: str) -> Part:
    if x.dtype.kind not in "biuf" or not x.ndim or not x.size:
        raise InputError(f"{x_name} is {x.dtype} of shape {x.shape}: it must hold images or rows of numbers.")
    if x.dtype.kind == "f" and not np.isfinite(x).all():
        raise InputError(f"{x_name} holds NaN or infinity. Fill those in, or give the data as a table.")
    if y.ndim == 2 and y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    if y.shape not in ((len(x),), (len(x), 1)):
        raise InputError(
            f"{x_name} has {len(x):,} examples, but {y_name} has shape {y.shape}. Give one label each; "
            "for several labels a row, make one run for each."
        )
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise InputError(f"{y_name} holds NaN or infinity. Leave out the rows that have no label.")
    return x, (y.astype(np.int64) if y.dtype.kind == "f" and not (y % 1).any() else y).ravel()


def is_image(x: Inputs) -> bool:
    """Whether the examples are pictures. A grey one's rows and columns are alike, as a sequence's are not."""
    if x.ndim != 3:
        return x.ndim == 4
    sizes = np.abs(x[:200].astype(np.float32))
    are_alike = all(sizes.mean(axis=(0, axis)).max() <= 4 * sizes.mean() for axis in (1, 2))
    return x.dtype == np.uint8 or (are_alike and (min(x.shape[1:]) >= 16 or x.shape[1] == x.shape[2]))


def channels_first(x: Inputs) -> Inputs:
    """Pictures as channels × height × width."""
    if x.ndim == 3:
        return x[:, None]
    return x.transpose(0, 3, 1, 2) if x.ndim == 4 and x.shape[3] in _CHANNELS else x


def scaled(x: Inputs, scaling: Mapping[str, Any], are_ids: bool = False) -> Inputs:
    """`x`, which may be overwritten, as a model takes it. `scaling` is as in inputs.json."""
    if "mean" not in scaling:
        return x.astype(np.int64 if are_ids else np.float32, copy=False)
    shape = [-1 if axis == scaling.get("axis", 1) else 1 for axis in range(x.ndim)]
    # Wide numbers are centred before they are narrowed, or a timestamp would lose its digits.
    values: Floats = x.astype(np.promote_types(x.dtype, np.float32), copy=False)
    values -= np.reshape(scaling["mean"], shape).astype(values.dtype)
    values /= np.reshape(scaling["std"], shape).astype(values.dtype)
    return values.astype(np.float32, copy=False)


def _scaling(x: Inputs, rows: Ints, image: bool) -> dict[str, Any]:
    """The mean and deviation of each channel or feature in `rows`. Those lie along the axis that differs the most."""
    seen = x[
        rows[:: 1 + len(rows) * x[0].size // _SCALING_VALUES] if x.ndim > 2 else rows
    ]  # millions of values pin them

    def along(axis: int) -> dict[str, Any]:
        others = tuple(each for each in range(x.ndim) if each != axis)
        mean, spread = seen.mean(axis=others, dtype=np.float64), seen.std(axis=others, dtype=np.float64)
        return {"axis": axis, "mean": mean.tolist(), "std": np.where(spread > 1e-12 * np.abs(mean), spread, 1).tolist()}

    axes = (1,) if x.ndim == 2 or (image and x.shape[1] <= max(_CHANNELS)) else dict.fromkeys((1, x.ndim - 1))
    return min(map(along, axes), key=lambda scaling: np.log(scaling["std"]).mean())
