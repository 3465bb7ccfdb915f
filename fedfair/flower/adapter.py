"""The Flower Strategy through which every fedfair rule runs, on every runtime."""

from collections.abc import Iterable, Mapping

from flwr.app import ArrayRecord, ConfigRecord, Message, Metadata, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy as FlowerStrategy

from fedfair.federation.protocol import Reply, Request
from fedfair.federation.round import Decision, Round
from fedfair.federation.server import Replies, Server
from fedfair.flower.nodes import identify_nodes
from fedfair.flower.records import read_replies, request_contents
from fedfair.vectors import Vector

Clients = tuple[int, ...]
"""Those that one node hosts, and that are asked in this round."""


class Adapter(FlowerStrategy):
    """Turns a server's requests into Flower's messages, and their replies back."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.timeout = server.federation.config.timeout
        self.node_of: dict[int, int] = {}
        """Each client's node, in the order in which they are sent to."""
        self._sent: dict[Clients, list[Metadata]] = {}
        self._settled: list[tuple[Round, Decision]] = []

    def send_round(self, number: int, grid: Grid) -> Iterable[Message]:
        """The first half of a round, as Flower's `start` runs it. Returns the replies."""
        messages = self.configure_train(number, ArrayRecord(), ConfigRecord(), grid)
        return grid.send_and_receive(messages, timeout=self.timeout)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """Send each selected client the model that it holds."""
        return self._addressed(self.server.requests(server_round), grid)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        """Apply the rule to the replies. There is no one global model to return."""
        self._settled = [self.server.settle(server_round, self._by_client(replies))]
        return None, None

    def take_round(self) -> tuple[Round, Decision]:
        """Hand over the round that was just settled. It is not kept, as its updates are large."""
        return self._settled.pop()

    def tune(self, grid: Grid) -> dict[int, Vector]:
        """Deliver the last rewards. Returns each client's model after one more pass over its own data."""
        replies = grid.send_and_receive(self._addressed(self.server.tuning_requests(), grid), timeout=self.timeout)
        return self.server.tuned_models(self._by_client(replies))

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """None: sending everyone one global model would give away the best reward."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None

    def summary(self) -> None:
        """Flower calls this to log settings; fedfair writes them to config.toml instead."""

    def _addressed(self, requests: Mapping[int, Request], grid: Grid) -> list[Message]:
        if not self.node_of:
            nodes = identify_nodes(grid, self.server.strategy.clients, self.timeout)
            # The largest shards go first, so that no worker is left with one at a round's end.
            self.node_of = {node.client: node.id for node in sorted(nodes, key=lambda node: -node.size)}
        messages = self._messages({client: requests[client] for client in self.node_of if client in requests})
        self._sent = {clients: [message.metadata for message in own] for clients, own in messages.items()}
        return [message for own in messages.values() for message in own]

    def _by_client(self, replies: Iterable[Message]) -> Replies:
        # Not by sender: Flower's own error replies come from the SuperLink.
        came = {reply.metadata.reply_to_message_id: reply for reply in replies}
        found: dict[int, Reply | str | None] = {}
        for clients, sent in self._sent.items():
            own = [came[metadata.message_id] for metadata in sent if metadata.message_id in came]
            errors = [str(reply.error.reason) for reply in own if reply.has_error()]
            if errors or len(own) < len(sent):
                found |= dict.fromkeys(clients, errors[0] if errors else None)
            else:
                found.update(zip(clients, self._replies(clients, own), strict=True))
        return found

    def _messages(self, requests: Mapping[int, Request]) -> dict[Clients, list[Message]]:
        """The messages that carry the requests of each node's clients."""
        by_node: dict[int, dict[int, Request]] = {}
        for client, request in requests.items():
            by_node.setdefault(self.node_of[client], {})[client] = request
        return {
            tuple(asked): [Message(content, node, "train", ttl=self.timeout, group_id=str(asked[min(asked)].round))]
            for (node, asked), content in zip(by_node.items(), request_contents(by_node.values()), strict=True)
        }

    def _replies(self, clients: Clients, messages: list[Message]) -> list[Reply]:
        """What the replies to those messages say."""
        return read_replies(messages[0].content)
