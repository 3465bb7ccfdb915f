"""A run's saved models, and new rows as the inputs that they take."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd
import torch

from fedfair import plugins
from fedfair.config.run import RunConfig
from fedfair.config.table import TableSettings
from fedfair.data.arrays import arrays_in, channels_first, scaled
from fedfair.data.balance import class_weights
from fedfair.data.dataset import Examples, Inputs, Schema
from fedfair.data.tables.codebook import Codebook
from fedfair.errors import InputError
from fedfair.simulation.setup import trainer_for
from fedfair.storage.runs import RunRecord
from fedfair.training.models.features import feature_map, features_of, with_head
from fedfair.training.tasks import Task, task_class
from fedfair.vectors import Floats

_OF_THE_RUN = {"label", "names", "rename", "missing", "numbers", "categories"}
"""The settings that say what a table's cells mean. Those that say how one file is written do not carry over."""


def encode(folder: str | Path, table: str | Path | pd.DataFrame, **settings: Any) -> Examples:
    """Return the rows of `table` as model inputs, read as the run in `folder` read its own.

    Keywords answer the file's ambiguities, such as `decimal`. Rows that look unlike the run's raise a warning.
    """
    path = Path(folder).expanduser() / "models" / "inputs.json"
    if not path.is_file() or "table" not in (inputs := json.loads(path.read_text(encoding="utf-8"))):
        raise InputError(f"{folder} holds no finished run on a table. Give the folder of one.")
    rows, read = Codebook.model_validate(inputs["table"]).read(table, TableSettings.parse(settings))
    for caution in read.cautions:
        warn(caution, stacklevel=2)
    return rows


@dataclass(frozen=True)
class SavedModels:
    """The models of `run`: those from all rows, if it has them. `given` overrides its settings."""

    run: RunRecord
    given: dict[str, Any]

    @cached_property
    def folder(self) -> Path:
        return self.run.path / ("final" if (self.run.path / "final").is_dir() else "models")

    @cached_property
    def inputs(self) -> dict[str, Any]:
        inputs: dict[str, Any] = json.loads((self.folder / "inputs.json").read_text(encoding="utf-8"))
        return inputs

    @cached_property
    def task(self) -> Task:
        schema = Schema.of_inputs(self.inputs)
        if self.run.config.get("balance") and not schema.class_weights:  # fedfair 0.1.0 saved only the counts
            counts = self.run.partition.filter(regex="^class ").sum().to_numpy(int)
            schema = replace(
                schema, class_weights=tuple(class_weights(np.arange(len(counts)).repeat(counts), len(counts)))
            )
        config = RunConfig.from_toml(self.run.config | self.given | {"device": "cpu", "score": ""})
        return task_class(schema)(schema, config)

    def file(self, member: int) -> Path:
        """Where the model of the member with this number is."""
        return next(
            path for pattern in ("{}.pt", "{}-*.pt") for path in self.folder.glob(f"client-{pattern}".format(member))
        )

    def read(self, source: str | Path | pd.DataFrame) -> tuple[Examples, pd.DataFrame, list[str]]:
        """The new rows as inputs and as they were written, and cautions on them."""
        if "table" in self.inputs:
            own = {key: value for key, value in self.run.config.items() if key in _OF_THE_RUN} | self.given
            settings = TableSettings.parse({key: own[key] for key in own.keys() & TableSettings.model_fields.keys()})
            rows, table = Codebook.model_validate(self.inputs["table"]).read(source, settings)
            return replace(rows, y=self.task.schema.targets(rows.y)), table.frame, list(table.cautions)
        shape, kind = tuple(self.inputs["shape"]), self.inputs.get("kind", "pictures")
        if kind not in ("digits", "pictures", "scans", "features", "numbers"):
            raise InputError(f"predict is for runs on tables and arrays, and {self.run.path} is on neither.")
        arrays = {} if isinstance(source, pd.DataFrame) else arrays_in(Path(source).expanduser())
        x = next((arrays[key] for key in ("x", "x_test", *list(arrays)[: len(arrays) == 1]) if key in arrays), None)
        if x is None or shape not in (x.shape[1:], channels_first(x).shape[1:]) or not np.isfinite(x).all():
            raise InputError(f"The model takes finite examples of shape {shape}. Give an .npz file with those as x.")
        x = scaled(
            np.array(x if x.shape[1:] == shape else channels_first(x)), self.inputs, bool(self.task.schema.tokens)
        )
        unknown = np.full(len(x), -1)
        return Examples(x, unknown, unknown), pd.DataFrame({"row": np.arange(1, len(x) + 1)}), []

    def answers(self, member: int, x: Inputs) -> Floats:
        """What that member's model makes of `x`."""
        task, config = self.task, self.task.config
        if self.run.summary["model"] != plugins.short_name(self.run.config["model"]):  # linear in fixed features
            features = feature_map(x[:8], config, task.schema, convolves=False, is_wide=True)
            network = with_head(features, np.zeros((features_of(features, x[:2]).shape[1] + 1, task.outputs)))
        else:
            trainer = trainer_for(task, self.inputs.get("kind", "features"), x.shape[1:], config)
            network = trainer.network(trainer.initial)
        try:
            network.load_state_dict(torch.load(self.file(member), weights_only=True))
        except (RuntimeError, UnpicklingError, EOFError, StopIteration) as error:
            raise InputError(
                f"The model in {self.folder} is missing or damaged, or does not fit {plugins.short_name(config.model)}."
            ) from error
        return features_of(network.eval(), x)
