"""The Flower ClientApp in which every fedfair client runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from fedfair.clients.base import Client, Site
from fedfair.clients.together import batches, updates_together
from fedfair.errors import RunError
from fedfair.federation.records import from_record, pack, to_record, unpack
from fedfair.state import from_bytes, to_bytes
from fedfair.vectors import Vector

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
        if any(message.metadata.message_type == "query" for message, _ in calls):
            return []
        return batches([self._site(context) for _, context in calls])

    def answer(self, calls: Sequence[Call]) -> list[Message]:
        """Train for one message, or for a batch of them."""
        is_last = calls[0][0].metadata.message_type == "train.finish"
        replies = self._last_pass(calls) if is_last else self._round(calls)
        return [Message(reply, reply_to=message) for reply, (message, _) in zip(replies, calls, strict=True)]

    def _round(self, calls: Sequence[Call]) -> list[RecordDict]:
        asked, replies, states = calls[0][0].content, [RecordDict() for _ in calls], []
        for life in [name for name in LIVES if name in asked]:
            clients, given, models = zip(*(self._wake(*call, life) for call in calls), strict=True)
            for client, model in zip(clients, models, strict=True):
                client.prepare(model)
            losses = [c.mean_loss(m) if "asked" in asked else None for c, m in zip(clients, models, strict=True)]
            updates = updates_together(clients, models) if len(calls) > 1 else [clients[0].update(models[0])]
            for place, (client, reply, (_, context)) in enumerate(zip(clients, replies, calls, strict=True)):
                reply["update" if life == "model" else life] = _packed(updates[place])
                if life == "model":
                    _describe(client, reply, losses[place])
                if (kept := _state_of(client, given[place])) or life not in context.state:
                    states.append((context, life, to_record(to_bytes(kept)) if kept else ArrayRecord()))
        for context, life, state in states:  # last, as only some runtimes undo what a client wrote before it raised
            context.state[life] = state
        return replies

    def _last_pass(self, calls: Sequence[Call]) -> list[RecordDict]:
        """One plain pass over each client's rows, which changes no state."""
        clients, _, models = zip(*(self._wake(*call, "model") for call in calls), strict=True)
        if len(calls) > 1:
            updates = updates_together(clients, models, epochs=1)
        else:
            updates = [clients[0].fit(models[0], epochs=1) - models[0]]
        return [RecordDict({"update": _packed(update)}) for update in updates]

    def _introduce(self, message: Message, context: Context) -> Message:
        """A roll call opens each play, so whatever an earlier one left is forgotten."""
        context.state.clear()
        site = self._site(context)
        facts = ConfigRecord({"partition-id": site.id, "name": site.shard.name, "num-examples": len(site.shard.data)})
        return Message(RecordDict({"facts": facts}), reply_to=message)

    def _site(self, context: Context) -> Site:
        return self._site_of(context.node_config, context.run_config)

    def _wake(self, message: Message, context: Context, life: str) -> tuple[Client, dict[str, Any], Vector]:
        """The client as it last was, those of its attributes that are given rather than state, and its model."""
        site, model = self._site(context), unpack(message.content[life])
        client = site.kind(site, int(message.metadata.group_id))
        if life == "model" and "config" in message.content:
            client.instructions = dict(message.content["config"])
        given = dict(vars(client))
        if life not in context.state:
            client.setup()
        elif state := context.state[life]:
            vars(client).update(from_bytes(from_record(state)))
        return client, given, model if site.kind is Client else model.copy()  # a user's hook may write to it


def _state_of(client: Client, given: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in given.items():
        if vars(client).get(name) is not value:
            mend = "Return other rows from examples()" if name == "data" else "Use another name, and set it in setup()"
            raise RunError(f"self.{name} is set anew in each round, so what a hook assigns to it is lost. {mend}")
    return {name: value for name, value in vars(client).items() if name not in given}


def _packed(update: Vector) -> ArrayRecord:
    return pack(np.asarray(update, dtype=np.float32))


def _describe(client: Client, reply: RecordDict, loss: float | None) -> None:
    reply["metrics"] = metrics = MetricRecord({"num-examples": len(client.examples())})
    if loss is not None:
        metrics["loss"] = loss
    if report := client.report():
        reply["report"] = MetricRecord({name: float(value) for name, value in report.items()})
