"""Putting arrays and a client's state into Flower's records, and taking them out.

Flower's own conversions copy an array twice, and parse its header with `ast`, which threads must not share.
"""

from collections.abc import Mapping
from functools import lru_cache
from io import BytesIO
from math import prod
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord
from numpy.lib.format import write_array_header_1_0
from numpy.typing import ArrayLike, NDArray

from fedfair.vectors import Vector


def to_record(arrays: Mapping[str, NDArray[Any]]) -> ArrayRecord:
    """A record that any Flower code can read."""
    record = ArrayRecord()
    for name, array in arrays.items():
        record[name] = Array(array.dtype.str, array.shape, "numpy.ndarray", _npy(array))
    return record


def from_record(record: object) -> dict[str, NDArray[Any]]:
    """The inverse of `to_record`. The arrays are read-only views."""
    assert isinstance(record, ArrayRecord)
    return {name: _view(array.data, array.dtype, array.shape) for name, array in record.items()}


def pack(vector: Vector) -> ArrayRecord:
    """One flat array, which costs a tenth of a record with an entry for each tensor."""
    return to_record({"vector": vector})


def unpack(record: object) -> Vector:
    """The inverse of `pack`."""
    return from_record(record)["vector"]


def frozen(model: ArrayLike) -> Vector:
    """A copy that nobody can change by accident, laid out so that sending it copies nothing."""
    array = np.asarray(model, dtype=np.float32)
    return _view(_npy(array), array.dtype.str, array.shape)


def _npy(array: NDArray[Any]) -> bytes:
    header, base = _header(array.dtype.str, array.shape), array.base
    if isinstance(base, bytes) and len(base) == len(header) + array.nbytes and base.startswith(header):
        return base
    return b"".join((header, np.ascontiguousarray(array).data))


@lru_cache
def _header(dtype: str, shape: tuple[int, ...]) -> bytes:
    write_array_header_1_0(stream := BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape})
    return stream.getvalue()


def _view(data: bytes, dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    flat = np.frombuffer(data, dtype, offset=len(data) - prod(shape) * np.dtype(dtype).itemsize)
    return flat if len(shape) == 1 else flat.reshape(shape)
