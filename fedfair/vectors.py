"""Names for the kinds of array that cross package borders."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Vector = Floats
"""A model's trainable parameters, or a change to them, flattened in the order of `named_parameters()`."""
