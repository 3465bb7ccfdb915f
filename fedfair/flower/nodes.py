"""Finding the nodes. Their ids are random, so each says which client it is."""

from time import monotonic, sleep
from typing import Any, NamedTuple

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid

from fedfair.errors import RunError
from fedfair.flower.grid import LocalGrid


class Node(NamedTuple):
    client: int
    name: str
    size: int
    id: int
    cautions: list[str]


def connected(grid: Grid, clients: int, timeout: float) -> list[int]:
    """The nodes' ids, once all have connected."""
    deadline = monotonic() + timeout
    while len(nodes := sorted(grid.get_node_ids())) < clients and monotonic() < deadline:
        sleep(0.2)
    if len(nodes) != clients:
        raise RunError(f"The job is for {clients} clients, and {len(nodes)} nodes are connected.")
    return nodes


def identify_nodes(grid: Grid, clients: int, timeout: float) -> list[Node]:
    """Ask every node who it is. Returns an entry a client, in the order of their `partition-id`."""
    ids = grid.get_node_ids() if isinstance(grid, LocalGrid) else connected(grid, clients, timeout)
    queries = [Message(RecordDict(), node, "query", ttl=timeout) for node in ids]
    replies = grid.send_and_receive(queries, timeout=timeout)
    asked, nodes = {query.metadata.message_id: query.metadata.dst_node_id for query in queries}, []
    for reply in replies:
        node = asked[reply.metadata.reply_to_message_id]
        if reply.has_error():
            raise RunError(f"Node {node} could not start: {reply.error.reason}")
        facts: Any = reply.content["facts"]
        hosted = zip(facts["partition-id"], facts["name"], facts["num-examples"], strict=True)
        nodes += [Node(*each, node, facts["cautions"]) for each in hosted]
    if len(told := {node.client for node in nodes}) != clients:
        raise RunError(f"Each of the {clients} nodes must answer with a partition-id of its own, not {sorted(told)}.")
    return sorted(nodes)
