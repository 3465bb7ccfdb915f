"""The Flower ClientApp in which every fedfair client runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from fedfair.clients.base import Client, Site
from fedfair.clients.together import batches, updates_together
from fedfair.federation.records import from_record, pack, to_record, unpack
from fedfair.state import from_bytes, to_bytes

Call = tuple[Message, Context]
SiteOf = Callable[[Mapping[str, Any], Mapping[str, Any]], Site]
LIVES = ("model", "alone")
"""A client that also trains alone leads two lives, which share no state."""


class SiteApp(ClientApp):
    """Runs the client of the site that `site_of` gives for a node's config and the run's."""

    def __init__(self, site_of: SiteOf) -> None:
        super().__init__()
        self._site_of = site_of
        self.query()(self._introduce)
        self.train()(lambda message, context: self.answer([(message, context)])[0])
        self.train("finish")(lambda message, context: self.answer([(message, context)])[0])

    def batches(self, calls: Sequence[Call]) -> list[list[int]]:
        """The places of the calls that are quicker to `answer` together."""
        if any(message.metadata.message_type == "query" or "config" in message.content for message, _ in calls):
            return []
        return batches([self._site(context) for _, context in calls])

    def answer(self, calls: Sequence[Call]) -> list[Message]:
        """Train for one message, or for a batch of them. A last message asks for one pass, and changes no state."""
        first = calls[0][0]
        is_last = first.metadata.message_type == "train.finish"
        replies, states = [RecordDict() for _ in calls], []
        for life in [name for name in LIVES if name in first.content]:
            clients, given = zip(*(self._wake(message, context, life) for message, context in calls), strict=True)
            models = [unpack(message.content[life]) for message, _ in calls]
            if len(calls) == 1:
                models = [models[0].copy()]  # a user's hook may write to it
            for client, model in zip(clients, [] if is_last else models, strict=False):
                client.prepare(model)
            losses = [c.mean_loss(m) for c, m in zip(clients, models, strict=True) if "asked" in first.content]
            if len(calls) > 1:
                updates = updates_together(clients, models, epochs=1 if is_last else None)
            else:
                updates = [clients[0].fit(models[0], epochs=1) - models[0] if is_last else clients[0].update(models[0])]
            for place, (client, reply) in enumerate(zip(clients, replies, strict=True)):
                reply["update" if life == "model" else life] = pack(np.asarray(updates[place], dtype=np.float32))
                if is_last:
                    continue
                if life == "model":
                    _describe(client, reply, losses[place] if losses else None)
                kept = {name: value for name, value in vars(client).items() if name not in given[place]}
                if kept or life not in calls[place][1].state:
                    states.append((calls[place][1], life, to_record(to_bytes(kept)) if kept else ArrayRecord()))
        for context, life, state in states:  # last, as only some runtimes undo what a client wrote before it raised
            context.state[life] = state
        return [Message(reply, reply_to=message) for reply, (message, _) in zip(replies, calls, strict=True)]

    def _introduce(self, message: Message, context: Context) -> Message:
        """A roll call opens each play, so whatever an earlier one left is forgotten."""
        context.state.clear()
        site = self._site(context)
        facts = ConfigRecord({"partition-id": site.id, "name": site.shard.name, "num-examples": len(site.shard.data)})
        return Message(RecordDict({"facts": facts}), reply_to=message)

    def _site(self, context: Context) -> Site:
        return self._site_of(context.node_config, context.run_config)

    def _wake(self, message: Message, context: Context, life: str) -> tuple[Client, set[str]]:
        """The client as it last was, and the names of its attributes that are given rather than state."""
        site = self._site(context)
        client = site.kind(site, int(message.metadata.group_id))
        if life == "model" and "config" in message.content:
            client.instructions = dict(message.content["config"])
        given = set(vars(client))
        if life not in context.state:
            client.setup()
        elif state := context.state[life]:
            vars(client).update(from_bytes(from_record(state)))
        return client, given


def _describe(client: Client, reply: RecordDict, loss: float | None) -> None:
    reply["metrics"] = metrics = MetricRecord({"num-examples": len(client.examples())})
    if loss is not None:
        metrics["loss"] = loss
    if report := client.report():
        reply["report"] = MetricRecord({name: float(value) for name, value in report.items()})
