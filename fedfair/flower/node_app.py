"""The Flower ClientApp in which every fedfair client runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from fedfair.federation.batching import batches
from fedfair.federation.client import Site
from fedfair.federation.node import Assignment, answer
from fedfair.flower.records import from_record, read_request, reply_content, to_record

Delivery = tuple[Message, Context]


class NodeApp(ClientApp):
    """Runs the client of the site that `site_of` gives for a node's config and the run's."""

    def __init__(self, site_of: Callable[[Mapping[str, Any], Mapping[str, Any]], Site]) -> None:
        super().__init__()
        self._site_of = site_of
        self.query()(self._introduce)
        self.train()(lambda message, context: self.reply_to([(message, context)])[0])

    def batches(self, deliveries: Sequence[Delivery]) -> list[list[int]]:
        """The places of the deliveries that are quicker to answer together."""
        if any(message.metadata.message_type == "query" for message, _ in deliveries):
            return []
        return batches([self._site(context) for _, context in deliveries])

    def reply_to(self, deliveries: Sequence[Delivery]) -> list[Message]:
        """Train for one message, or for a batch of them."""
        batch, replies = [self._assignment(*delivery) for delivery in deliveries], []
        for (message, context), (reply, states) in zip(deliveries, answer(batch), strict=True):
            # The earlier state stays beside the new, until the server has said which of them counts.
            for track, state in states.items():
                context.state[f"{track} {batch[0].request.round}"] = to_record(state)
            replies.append(Message(reply_content(reply), reply_to=message))
        return replies

    def _assignment(self, message: Message, context: Context) -> Assignment:
        request = read_request(message.content)
        return Assignment(self._site(context), request, commit_state(context, request.accepted))

    def _introduce(self, message: Message, context: Context) -> Message:
        site = self._site(context)
        facts = ConfigRecord(
            {"partition-id": site.id, "name": site.shard.name, "num-examples": site.told_size(site.shard.size)}
        )
        facts["cautions"] = [] if site.budget else list(site.shard.cautions)
        return Message(RecordDict({"facts": facts}), reply_to=message)

    def _site(self, context: Context) -> Site:
        return self._site_of(context.node_config, context.run_config)


def commit_state(context: Context, accepted: int) -> dict[str, Any]:
    """Drop all of a node's state but that after round `accepted`, and return that by track."""
    states = {}
    for key in list(context.state):
        track, _, number = key.partition(" ")
        if int(number) == accepted:
            states[track] = from_record(context.state[key])
        else:
            context.state.pop(key, None)
    return states
