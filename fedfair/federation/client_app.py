"""The Flower ClientApp in which every fedfair client runs."""

from collections.abc import Callable

import numpy as np
from flwr.app import Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from fedfair.clients.base import Client, Site
from fedfair.federation.records import load_state, pack, save_state, unpack


def client_app(site_of: Callable[[int], Site]) -> ClientApp:
    """An app that runs the client of the site that its node's `partition-id` names."""
    app = ClientApp()

    def site(context: Context) -> Site:
        return site_of(int(context.node_config["partition-id"]))

    def wake(message: Message, context: Context, life: str) -> tuple[Client, set[str]]:
        """The client as it last was, and the names of its attributes that are given rather than state."""
        own = site(context)
        client = own.kind(own, int(message.metadata.group_id))
        given = set(vars(client))
        if (state := load_state(context.state, life)) is None:
            client.setup()
        else:
            vars(client).update(state)
        return client, given

    @app.query()
    def introduce(message: Message, context: Context) -> Message:
        own = site(context)
        facts = MetricRecord({"partition-id": own.id, "num-examples": len(own.shard.data)})
        return Message(RecordDict({"metrics": facts}), reply_to=message)

    @app.train()
    def train(message: Message, context: Context) -> Message:
        reply, states = RecordDict(), RecordDict()
        # A client that also trains alone leads two lives, which share no state.
        for life in [name for name in ("model", "alone") if name in message.content]:
            client, given = wake(message, context, life)
            model = unpack(message.content[life])
            client.prepare(model)
            measured = {"loss": client.mean_loss(model)} if "asked" in message.content else {}
            update = pack(np.asarray(client.update(model), dtype=np.float32))
            report = MetricRecord({name: float(value) for name, value in client.report().items()})
            if life == "alone":
                reply["alone"] = update
            else:
                metrics = MetricRecord({"num-examples": len(client.examples()), **measured})
                reply.update({"update": update, "metrics": metrics, "report": report})
            save_state({name: value for name, value in vars(client).items() if name not in given}, states, life)
        context.state.update(states)  # last, because only some runtimes undo what a client wrote before it raised
        return Message(reply, reply_to=message)

    @app.train("finish")
    def finish(message: Message, context: Context) -> Message:
        client, _ = wake(message, context, "model")
        model = unpack(message.content["model"])
        return Message(RecordDict({"update": pack(client.fit(model, epochs=1) - model)}), reply_to=message)

    return app
