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


def save_state(attributes: Mapping[str, Any], state: RecordDict) -> None:
    """Keep a client's attributes in its Flower context. Nothing is written unless all of them can be."""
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
    state["arrays"], state["plain"] = ArrayRecord(arrays), ConfigRecord(dict(plain))


def load_state(state: RecordDict) -> dict[str, Any]:
    """The inverse of `save_state`."""
    arrays, plain = state["arrays"], state["plain"]
    assert isinstance(arrays, ArrayRecord)
    attributes = {name: json.loads(str(text)) for name, text in plain.items()}
    return attributes | {name: array.numpy() for name, array in arrays.items()}
