"""The data files of a deployment: one for the server, and one for each node."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fedfair.config.run import RunConfig
from fedfair.data.corruption import mean_level
from fedfair.data.dataset import Examples, Schema, has_label
from fedfair.data.split import Shard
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


def read_shard(name: str, path: Path, inputs: Mapping[str, Any], config: RunConfig, client: int) -> Shard:
    """A node's rows: from its exported file, or from a table of its own."""
    cautions: list[str] = []
    if path.suffix == ".npz" or "table" not in inputs:
        data, pool = read_data_file(path, "data", "pool")
    else:
        rows, table = Codebook.model_validate(inputs["table"]).read(path, config)
        if not len(labelled := np.flatnonzero(has_label(rows.y))):
            raise InputError(f"No row of {path.name} has a label. Give it the job's label column.")
        rows = rows[generator(config.seed, "own table", client).permutation(labelled)]
        rows = replace(rows, y=Schema.of_inputs(inputs).targets(rows.y))
        cautions = list(table.cautions)
        kept = len(rows) - int(config.pool_share * len(rows))
        data, pool = rows[:kept], rows[kept:]
    return Shard(name, len(data), mean_level(config, client), data, pool, cautions=tuple(cautions))
