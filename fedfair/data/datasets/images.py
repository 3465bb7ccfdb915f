"""The named image sets: found in the data folder, or downloaded there by torchvision."""

import gzip
from functools import cache
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any
from zlib import error as DamagedStream

import numpy as np
from numpy.typing import NDArray

from fedfair.data.arrays import Named, arrays_in, from_arrays, from_sites, read_npz
from fedfair.data.dataset import Dataset
from fedfair.data.datasets.download import damaged, downloading


def mnist_sample(_folder: Path) -> Dataset:
    """7,000 training and 2,000 test images of MNIST, bundled with fedfair."""
    return from_sites({"mnist-sample": _sample_arrays()})


@cache
def _sample_arrays() -> Named:
    with as_file(files("fedfair.data.bundled") / "mnist_sample.npz") as path:
        return arrays_in(path)


def mnist(folder: Path) -> Dataset:
    """70,000 handwritten digits (LeCun, Cortes and Burges)."""
    return _idx_set("MNIST", folder)


def fashion_mnist(folder: Path) -> Dataset:
    """70,000 grey images of clothing (Xiao, Rasul and Vollgraf)."""
    return _idx_set("FashionMNIST", folder)


def cifar10(folder: Path) -> Dataset:
    """60,000 colour images of 10 kinds of object (Krizhevsky, Nair and Hinton)."""
    official = folder / "cifar-10-batches-py"
    subset = folder / "cifar10" / "cifar10_20k.npz"
    if subset.exists() and not official.exists():
        return read_npz(subset, notes=(f"CIFAR-10 was read from the subset {subset.name}, not the full set.",))
    if not official.exists():
        _download("CIFAR10", folder)
    try:  # torchvision opens these pickles only if they have the official checksums
        parts = [_torchvision("CIFAR10")(folder, train=train) for train in (True, False)]
    except RuntimeError as error:
        raise damaged(official, "a checksum is wrong") from error
    return from_arrays([(part.data, np.array(part.targets)) for part in parts], test_rows=len(parts[1]))


def _idx_set(name: str, folder: Path) -> Dataset:
    raw = folder / name / "raw"
    pairs = [(raw / f"{p}-images-idx3-ubyte.gz", raw / f"{p}-labels-idx1-ubyte.gz") for p in ("train", "t10k")]
    if not all(path.exists() for pair in pairs for path in pair):
        _download(name, folder)
    parts = [(_read_idx(x), _read_idx(y)) for x, y in pairs]
    return from_arrays(parts, test_rows=len(parts[1][1]))


def _read_idx(path: Path) -> NDArray[np.uint8]:
    """Read the archive itself: torchvision would unpack it, which a read-only folder forbids."""
    try:
        content = gzip.decompress(path.read_bytes())
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape.tolist())
    except (OSError, EOFError, ValueError, IndexError, DamagedStream) as error:
        raise damaged(path, error) from error


def _download(name: str, folder: Path) -> None:
    with downloading(name, folder) as scratch:
        _torchvision(name)(scratch, download=True)


def _torchvision(name: str) -> Any:
    from torchvision import datasets  # takes seconds, and most runs never need it

    return getattr(datasets, name)
