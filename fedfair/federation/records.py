"""Putting vectors and a client's state into Flower's records, and taking them out."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict

from fedfair.vectors import Vector


def pack(vector: Vector) -> ArrayRecord:
    """One flat array, which costs a tenth of a record with an entry for each tensor."""
    return ArrayRecord({"vector": Array(vector)})


def unpack(record: object) -> Vector:
    """The inverse of `pack`."""
    assert isinstance(record, ArrayRecord)
    return record["vector"].numpy()


def save_state(attributes: Mapping[str, Any], state: RecordDict, life: str) -> None:
    """Keep a client's attributes in Flower's records, under the name `life`."""
    arrays, plain = {}, {}
    for name, value in attributes.items():
        try:
            if isinstance(value, np.ndarray):
                arrays[name] = Array(value)
            else:
                plain[name] = json.dumps(value, default=np.generic.item)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"self.{name} is a {type(value).__name__}, which cannot be kept between rounds; "
                "keep NumPy arrays, numbers, text, or lists of numbers"
            ) from error
    state[f"{life}.arrays"], state[f"{life}.plain"] = ArrayRecord(arrays), ConfigRecord(dict(plain))


def load_state(state: RecordDict, life: str) -> dict[str, Any] | None:
    """The inverse of `save_state`; `None` if nothing was saved yet."""
    if f"{life}.arrays" not in state:
        return None
    arrays, plain = state[f"{life}.arrays"], state[f"{life}.plain"]
    assert isinstance(arrays, ArrayRecord)
    attributes = {name: json.loads(str(text)) for name, text in plain.items()}
    return attributes | {name: array.numpy() for name, array in arrays.items()}
