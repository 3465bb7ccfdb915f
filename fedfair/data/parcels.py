"""The data files of a deployment: one for the server, and one for each node."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples
from fedfair.data.tables.codebook import Codebook
from fedfair.errors import InputError
from fedfair.randomness import generator

_FIELDS = ("x", "y", "groups")


def write_parcel(path: Path, **parts: Examples) -> None:
    """Save model inputs, as they are."""
    arrays = {f"{name}_{field}": getattr(rows, field) for name, rows in parts.items() for field in _FIELDS}
    np.savez(path, allow_pickle=False, **arrays)


def read_parcel(path: Path, *names: str) -> list[Examples]:
    """The parts that `write_parcel` saved under `names`."""
    try:
        with path.open("rb") as stream, NpzFile(stream, allow_pickle=False) as file:
            return [Examples(*(file[f"{name}_{field}"] for field in _FIELDS)) for name in names]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"Cannot read {path} ({error}). Give the file that `fedfair export` wrote for it.") from error


def read_own(path: Path, inputs: Mapping[str, Any], config: RunConfig, client: int) -> list[Examples]:
    """A node's training rows and its pool: from its parcel or, if the job is on a table, from a table of its own."""
    if path.suffix == ".npz" or "table" not in inputs:
        return read_parcel(path, "data", "pool")
    rows = Codebook.model_validate(inputs["table"]).read(path, config)
    if not len(labelled := np.flatnonzero(rows.y >= 0)):
        raise InputError(f"No row of {path.name} has a label. Give it the job's label column.")
    rows = rows[generator(config.seed, "own table", client).permutation(labelled)]
    kept = len(rows) - int(config.pool_share * len(rows))
    return [rows[:kept], rows[kept:]]
