"""Arrays, requests and replies as Flower's records, and back.

Flower's own conversions copy an array twice, and parse its header with `ast`, which threads must not share.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from flwr.app import Array, ArrayRecord, ConfigRecord, MetricRecord, RecordDict
from numpy.typing import NDArray

from fedfair.federation.protocol import COMPANION, TRACKS, Reply, Request
from fedfair.npy import from_npy, to_npy
from fedfair.valuation.summaries import Summary
from fedfair.vectors import Vector

_OPTIONAL = ("features", COMPANION)
_TERMS = [name for name in Request._fields if name not in ("models", "instructions", *_OPTIONAL)]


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


def request_contents(requests: Iterable[Request]) -> Iterator[RecordDict]:
    """The content of each request's message. Those of one round share the records that they have in common."""
    models: dict[int, ArrayRecord] = {}
    terms: dict[int, ConfigRecord] = {}
    for request in requests:
        content = RecordDict()
        sent = {**request.models, **{k: vector for k in _OPTIONAL if (vector := getattr(request, k)) is not None}}
        for track, model in sent.items():
            if id(model) not in models:
                models[id(model)] = _packed(model)
            content[track] = models[id(model)]
        if request.accepted not in terms:
            terms[request.accepted] = ConfigRecord({name: getattr(request, name) for name in _TERMS})
        content["terms"] = terms[request.accepted]
        if request.instructions:
            content["config"] = ConfigRecord(dict(request.instructions))
        yield content


def read_request(content: Any) -> Request:
    """The inverse of `request_contents`."""
    models = {track: _unpacked(content[track]) for track in TRACKS if track in content}
    optional: dict[str, Any] = {name: _unpacked(content[name]) for name in _OPTIONAL if name in content}
    return Request(models=models, instructions=content.get("config", {}), **optional, **content["terms"])


def reply_content(reply: Reply) -> RecordDict:
    """The content of a reply's message."""
    content = RecordDict({track: _packed(update) for track, update in reply.updates.items()})
    content["metrics"] = metrics = MetricRecord({"num-examples": reply.size})
    if reply.loss is not None:
        metrics["loss"] = reply.loss
    if reply.summary:
        content["summary"] = to_record(reply.summary._asdict())
    if reply.report:
        content["report"] = MetricRecord({name: float(value) for name, value in reply.report.items()})
    return content


def read_reply(content: Any) -> Reply:
    """The inverse of `reply_content`. It takes the updates out of `content`, as they are large."""
    updates = {track: _unpacked(content.pop(track)) for track in (*TRACKS, COMPANION) if track in content}
    metrics, report = content["metrics"], dict(content["report"]) if "report" in content else None
    summary = Summary(**from_record(content.pop("summary"))) if "summary" in content else None
    return Reply(updates, metrics["num-examples"], metrics.get("loss"), report, summary)


def _packed(vector: Vector) -> ArrayRecord:
    """One flat array, which costs a tenth of a record with an entry for each tensor."""
    return to_record({"vector": vector})


def _unpacked(record: object) -> Vector:
    return from_record(record)["vector"]
