"""The Flower Strategy through which every fedfair rule runs, on every runtime."""

from collections.abc import Iterable, Mapping

from flwr.app import ArrayRecord, ConfigRecord, Message, Metadata, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy as FlowerStrategy

from fedfair.federation.protocol import Reply, Request
from fedfair.federation.round import Decision, Round
from fedfair.federation.server import Replies, Server
from fedfair.flower.nodes import identify_nodes
from fedfair.flower.records import read_reply, request_contents
from fedfair.vectors import Vector


class Adapter(FlowerStrategy):
    """Turns a server's requests into Flower's messages, and their replies back."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.timeout = server.federation.config.timeout
        self.node_of: dict[int, int] = {}
        """Each client's node, in the order in which they are sent to."""
        self._sent: dict[int, list[Metadata]] = {}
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
        self._sent = {client: [message.metadata for message in own] for client, own in messages.items()}
        return [message for own in messages.values() for message in own]

    def _by_client(self, replies: Iterable[Message]) -> Replies:
        # Not by sender: Flower's own error replies come from the SuperLink.
        came = {reply.metadata.reply_to_message_id: reply for reply in replies}
        found: dict[int, Reply | str | None] = {}
        for client, sent in self._sent.items():
            own = [came[metadata.message_id] for metadata in sent if metadata.message_id in came]
            if errors := [str(reply.error.reason) for reply in own if reply.has_error()]:
                found[client] = errors[0]
            else:
                found[client] = self._reply(client, own) if len(own) == len(sent) else None
        return found

    def _messages(self, requests: Mapping[int, Request]) -> dict[int, list[Message]]:
        """The messages that carry each client's request."""
        return {
            client: [Message(content, self.node_of[client], "train", ttl=self.timeout, group_id=str(request.round))]
            for (client, request), content in zip(requests.items(), request_contents(requests.values()), strict=True)
        }

    def _reply(self, client: int, messages: list[Message]) -> Reply:
        """What the replies to those messages say."""
        return read_reply(messages[0].content)
