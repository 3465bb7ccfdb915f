"""Arrays, requests and replies as Flower's records, and back.

Flower's own conversions copy an array twice, and parse its header with `ast`, which threads must not share.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, MetricRecord, RecordDict
from numpy.typing import NDArray

from fedfair.federation.protocol import COMPANION, TRACKS, Reply, Request
from fedfair.npy import from_npy, to_npy
from fedfair.valuation.summaries import Summary
from fedfair.vectors import Vector

_OPTIONAL = ("features", COMPANION)
_TERMS = [name for name in Request._fields if name not in ("models", "instructions", "accepted", *_OPTIONAL)]
Asked = Mapping[int, Request]
"""By client, for the clients of one node. They differ only in their vectors and in `accepted`."""


def to_record(arrays: Mapping[str, NDArray[Any]]) -> ArrayRecord:
    """A record that any Flower code can read."""
    record = ArrayRecord()
    for name, array in arrays.items():
        record[name] = Array(array.dtype.str, array.shape, "numpy.ndarray", to_npy(array))
    return record


def from_record(record: object) -> dict[str, NDArray[Any]]:
    """The inverse of `to_record`. The arrays are read-only views."""
    assert isinstance(record, ArrayRecord)
    return {name: from_npy(array.data, array.dtype, array.shape) for name, array in record.items()}


def request_contents(nodes: Iterable[Asked]) -> Iterator[RecordDict]:
    """The content of each node's message. A vector that several clients hold is packed once."""
    packed: dict[tuple[int, ...], ArrayRecord] = {}
    for asked in nodes:
        content, requests = RecordDict(), list(asked.values())
        terms = {name: getattr(requests[0], name) for name in _TERMS}
        terms |= {"clients": list(asked), "accepted": [request.accepted for request in requests]}
        sent: dict[str, list[Any]] = {track: [each.models[track] for each in requests] for track in requests[0].models}
        for name, vectors in (sent | {name: [getattr(each, name) for each in requests] for name in _OPTIONAL}).items():
            if distinct := {id(vector): vector for vector in vectors if vector is not None}:
                if (key := tuple(distinct)) not in packed:
                    packed[key] = _packed(list(distinct.values()))
                rows = {vector: row for row, vector in enumerate(distinct)}
                content[name], terms[name] = packed[key], [rows.get(id(vector), -1) for vector in vectors]
        content["terms"] = ConfigRecord(terms)
        if requests[0].instructions:
            content["config"] = ConfigRecord(dict(requests[0].instructions))
        yield content


def read_requests(content: Any) -> Asked:
    """The inverse of `request_contents`, for one node."""
    terms, instructions, sent = dict(content["terms"]), content.get("config", {}), {}
    for name in terms.keys() & {*TRACKS, *_OPTIONAL}:
        distinct = [*_unpacked(content[name], max(terms[name]) + 1), None]
        sent[name] = [distinct[row] for row in terms[name]]
    tracks: dict[str, Any] = {track: sent.pop(track) for track in TRACKS if track in sent}
    shared = {name: terms[name] for name in _TERMS} | {"instructions": instructions}
    return {
        client: Request(
            models={track: own[place] for track, own in tracks.items()},
            accepted=terms["accepted"][place],
            **shared | {name: own[place] for name, own in sent.items()},
        )
        for place, client in enumerate(terms["clients"])
    }


def reply_content(replies: Sequence[Reply]) -> RecordDict:
    """The content of the message that carries a node's replies."""
    content = RecordDict({track: _packed([each.updates[track] for each in replies]) for track in replies[0].updates})
    content["metrics"] = metrics = MetricRecord({"num-examples": [reply.size for reply in replies]})
    if losses := [reply.loss for reply in replies if reply.loss is not None]:
        metrics["loss"] = losses
    for place, reply in enumerate(replies):
        if reply.summary:
            content[f"summary {place}"] = to_record(reply.summary._asdict())
        if reply.report:
            content[f"report {place}"] = MetricRecord({name: float(value) for name, value in reply.report.items()})
    return content


def read_replies(content: Any) -> list[Reply]:
    """The inverse of `reply_content`. It empties `content`, as updates and summaries are large."""
    records = {name: content.pop(name) for name in list(content)}
    sizes = records["metrics"]["num-examples"]
    losses = records["metrics"].get("loss", [None] * len(sizes))
    updates = {track: _unpacked(records[track], len(sizes)) for track in (*TRACKS, COMPANION) if track in records}
    return [
        Reply(
            {track: own[place] for track, own in updates.items()},
            size,
            losses[place],
            dict(records.get(f"report {place}", ())),
            Summary(**from_record(summary)) if (summary := records.get(f"summary {place}")) else None,
        )
        for place, size in enumerate(sizes)
    ]


def _packed(vectors: Sequence[Vector]) -> ArrayRecord:
    """One array, which costs a tenth of a record with an entry for each tensor. A lone model is not copied."""
    return to_record({"vector": vectors[0] if len(vectors) == 1 else np.array(vectors)})


def _unpacked(record: object, count: int) -> list[Vector]:
    array = from_record(record)["vector"]
    return [array] if count == 1 else list(array)
