"""The roll call that opens a play. Node ids are random, so each node says which client it is."""

from time import monotonic, sleep
from typing import Any, NamedTuple

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid

from fedfair.errors import RunError


class Member(NamedTuple):
    partition: int
    name: str
    size: int
    node: int


def connected(grid: Grid, clients: int, timeout: float) -> list[int]:
    """The nodes' ids, once all have connected."""
    deadline = monotonic() + timeout
    while len(nodes := sorted(grid.get_node_ids())) < clients and monotonic() < deadline:
        sleep(0.2)
    if len(nodes) != clients:
        raise RunError(f"The job is for {clients} clients, and {len(nodes)} nodes are connected.")
    return nodes


def roll_call(grid: Grid, clients: int, timeout: float) -> list[Member]:
    """The members, in the order of their `partition-id`."""
    queries = [Message(RecordDict(), node, "query") for node in connected(grid, clients, timeout)]
    members = []
    for reply in grid.send_and_receive(queries, timeout=timeout):
        if reply.has_error():
            raise RunError(f"Node {reply.metadata.src_node_id} could not start: {reply.error.reason}")
        facts: Any = reply.content["facts"]
        members.append(Member(facts["partition-id"], facts["name"], facts["num-examples"], reply.metadata.src_node_id))
    if len(ids := {member.partition for member in members}) != clients:
        raise RunError(f"Each of the {clients} nodes must answer with a partition-id of its own, not {sorted(ids)}.")
    return sorted(members)
