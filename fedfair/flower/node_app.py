"""The Flower ClientApp in which every fedfair client runs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from fedfair.federation.client import Site
from fedfair.federation.node import Assignment, answer
from fedfair.federation.state import Saved
from fedfair.flower.records import from_record, read_requests, reply_content, to_record


class NodeApp(ClientApp):
    """Runs the sites that `sites_of` gives for a node's config and the run's: one, or a batch of simulated ones."""

    def __init__(self, sites_of: Callable[[Mapping[str, Any], Mapping[str, Any]], Sequence[Site]]) -> None:
        super().__init__()
        self._sites_of = sites_of
        self.query()(self._introduce)
        self.train()(self.reply_to)

    def reply_to(self, message: Message, context: Context) -> Message:
        """Train the clients that `message` asks."""
        sites, asked = {site.id: site for site in self._sites(context)}, read_requests(message.content)
        states = commit_state(context, {client: request.accepted for client, request in asked.items()})
        answers = answer([Assignment(sites[client], request, states[client]) for client, request in asked.items()])
        for (client, request), (_, new) in zip(asked.items(), answers, strict=True):
            # The earlier state stays beside the new, until the server has said which of them counts.
            for track, state in new.items():
                context.state[f"{client} {track} {request.round}"] = to_record(state)
        return Message(reply_content([reply for reply, _ in answers]), reply_to=message)

    def _introduce(self, message: Message, context: Context) -> Message:
        sites = self._sites(context)
        facts = ConfigRecord(
            {
                "partition-id": [site.id for site in sites],
                "name": [site.shard.name for site in sites],
                "num-examples": [site.told_size(site.shard.size) for site in sites],
                "cautions": [doubt for site in sites if not site.budget for doubt in site.shard.cautions],
            }
        )
        return Message(RecordDict({"facts": facts}), reply_to=message)

    def _sites(self, context: Context) -> Sequence[Site]:
        return self._sites_of(context.node_config, context.run_config)


def commit_state(context: Context, accepted: Mapping[int, int]) -> Mapping[int, Mapping[str, Saved]]:
    """Drop all of these clients' state but that after their `accepted` round. Returns that, by client and track."""
    states: dict[int, dict[str, Saved]] = defaultdict(dict)
    for key in list(context.state):
        client, track, number = key.split()
        if accepted.get(int(client)) == int(number):
            states[int(client)][track] = from_record(context.state[key])
        elif int(client) in accepted:
            context.state.pop(key, None)
    return states
