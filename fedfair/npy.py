"""NumPy's file formats: reading an .npz without unpickling anything, and arrays that are their own .npy bytes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile
from zlib import error as DamagedStream

import numpy as np
from numpy.lib.format import (
    MAGIC_PREFIX,
    read_array_header_1_0,
    read_array_header_2_0,
    read_magic,
    write_array_header_1_0,
)
from numpy.lib.npyio import NpzFile
from numpy.typing import ArrayLike, NDArray

from fedfair.errors import InputError
from fedfair.expansion import check_expansion
from fedfair.vectors import Vector

_DAMAGE = (OSError, ValueError, EOFError, LookupError, NotImplementedError, BadZipFile, DamagedStream)


@contextmanager
def reading_npz(path: Path, mend: str) -> Iterator[NpzFile]:
    """The arrays of `path`. If the block finds them missing or damaged, an `InputError` ends with `mend`."""
    try:
        check_npz(path)
        with path.open("rb") as stream, NpzFile(stream, allow_pickle=False) as file:
            yield file
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path} ({error}). {mend}") from error


def check_npz(path: Path) -> None:
    """Raise `InputError` if the arrays' headers announce too much. Damage is left for the reader to explain."""
    announced = 0
    with suppress(*_DAMAGE), ZipFile(path) as archive:
        for name in archive.namelist():
            announced += _announced_bytes(archive, name)
    check_expansion(path, announced)


def _announced_bytes(archive: ZipFile, name: str) -> int:
    """NumPy allocates what an array's header says, whatever the archive holds."""
    stored = archive.getinfo(name).file_size
    with archive.open(name) as stream:
        if not stream.peek(6).startswith(MAGIC_PREFIX):  # type: ignore[attr-defined]
            return stored
        read_header = read_array_header_1_0 if read_magic(stream) == (1, 0) else read_array_header_2_0
        shape, _, dtype = read_header(stream)
    return max(stored, prod(shape) * dtype.itemsize)


def frozen(model: ArrayLike) -> Vector:
    """A copy that nobody can change by accident, laid out so that sending it copies nothing."""
    array = np.asarray(model, dtype=np.float32)
    return from_npy(to_npy(array), array.dtype.str, array.shape)


def to_npy(array: NDArray[Any]) -> bytes:
    """`array` in the .npy format."""
    header, base = _header(array.dtype.str, array.shape), array.base
    if isinstance(base, bytes) and len(base) == len(header) + array.nbytes and base.startswith(header):
        return base
    return b"".join((header, np.ascontiguousarray(array).data))


@lru_cache
def _header(dtype: str, shape: tuple[int, ...]) -> bytes:
    write_array_header_1_0(stream := BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape})
    return stream.getvalue()


def from_npy(data: bytes, dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    """The inverse of `to_npy`, read-only."""
    flat = np.frombuffer(data, dtype, offset=len(data) - prod(shape) * np.dtype(dtype).itemsize)
    return flat if len(shape) == 1 else flat.reshape(shape)
