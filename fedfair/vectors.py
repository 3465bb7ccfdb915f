"""The kinds of array that cross package borders."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Vector = Floats
"""A model's trainable parameters, or a change to them, flattened in the order of `named_parameters()`."""


class Deferred(NDArrayOperatorsMixin):
    """A vector that is computed whenever NumPy asks for it, so that every client's need not be in memory at once."""

    def __init__(self, compute: Callable[[], Vector]) -> None:
        self._compute = compute

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Vector:
        return np.asarray(self._compute(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **kwargs)
