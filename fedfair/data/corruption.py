"""Making clients differ in the quality of their data."""

from dataclasses import replace

import numpy as np

from fedfair.data.dataset import Examples
from fedfair.errors import InputError


def graded(level: float | tuple[float, ...], clients: int, setting: str) -> list[float]:
    """Each client's share of corrupted examples: as listed, or rising evenly to `level`."""
    if not isinstance(level, tuple):
        return [level * rank / clients for rank in range(1, clients + 1)]
    if len(level) != clients:
        raise InputError(f"{setting} lists {len(level)} shares for {clients} clients. Give one each, or one number.")
    return list(level)


def with_random_labels(data: Examples, share: float, classes: int, rng: np.random.Generator) -> Examples:
    """`data` with a `share` of its labels drawn afresh from all classes, the true one included."""
    rows = rng.choice(len(data), round(share * len(data)), replace=False)
    labels = data.y.copy()
    labels[rows] = rng.integers(classes, size=len(rows))
    return replace(data, y=labels)
