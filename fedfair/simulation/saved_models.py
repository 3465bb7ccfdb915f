"""`fedfair.encode`: new rows of a table, as the inputs that a run's saved models take."""

import json
from pathlib import Path
from typing import Any
from warnings import warn

import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.dataset import Examples
from fedfair.data.tables.codebook import Codebook
from fedfair.errors import InputError


def encode(folder: str | Path, table: str | Path | pd.DataFrame, **settings: Any) -> Examples:
    """Return the rows of `table` as model inputs, read as the run in `folder` read its own.

    Keywords answer the file's ambiguities, such as `decimal`. Rows that look unlike the run's raise a warning.
    """
    path = Path(folder).expanduser() / "models" / "inputs.json"
    if not path.is_file() or "table" not in (inputs := json.loads(path.read_text(encoding="utf-8"))):
        raise InputError(f"{folder} holds no finished run on a table. Give the folder of one.")
    rows, cautions = Codebook.model_validate(inputs["table"]).read(table, TableSettings.parse(settings))
    for caution in cautions:
        warn(caution, stacklevel=2)
    return rows
