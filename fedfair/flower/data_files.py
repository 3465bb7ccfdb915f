"""The data files of a deployment: one for the server, and one for each node."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples
from fedfair.data.tables.codebook import Codebook
from fedfair.errors import InputError
from fedfair.npy import reading_npz
from fedfair.randomness import generator

_FIELDS = ("x", "y", "groups")


def write_data_file(path: Path, **parts: Examples) -> None:
    """Save model inputs, as they are."""
    arrays = {f"{name}_{field}": getattr(rows, field) for name, rows in parts.items() for field in _FIELDS}
    np.savez(path, allow_pickle=False, **arrays)


def read_data_file(path: Path, *names: str) -> list[Examples]:
    """The parts that `write_data_file` saved under `names`."""
    with reading_npz(path, "Give the file that `fedfair export` wrote for it.") as file:
        return [Examples(*(file[f"{name}_{field}"] for field in _FIELDS)) for name in names]


def read_own(path: Path, inputs: Mapping[str, Any], config: RunConfig, client: int) -> list[Examples]:
    """A node's training rows and its pool: from its exported file, or from a table of its own."""
    if path.suffix == ".npz" or "table" not in inputs:
        return read_data_file(path, "data", "pool")
    rows = Codebook.model_validate(inputs["table"]).read(path, config)
    if not len(labelled := np.flatnonzero(rows.y >= 0)):
        raise InputError(f"No row of {path.name} has a label. Give it the job's label column.")
    rows = rows[generator(config.seed, "own table", client).permutation(labelled)]
    kept = len(rows) - int(config.pool_share * len(rows))
    return [rows[:kept], rows[kept:]]
