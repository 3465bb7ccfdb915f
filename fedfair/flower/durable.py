"""What lets a deployment outlive a restart: nodes that keep their state on disk, and a server that asks again."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import numpy as np
from flwr.app import Context, Message, RecordDict

from fedfair.errors import RunError
from fedfair.federation.client import Client, Site
from fedfair.federation.state import from_bytes, to_bytes
from fedfair.flower.grid import was_lost, with_id
from fedfair.flower.node_app import NodeApp
from fedfair.flower.records import from_record, read_requests, to_record
from fedfair.npy import reading_npz
from fedfair.storage.files import writing

Settings = Mapping[str, Any]
_LONGEST_PAUSE = 1.0
_LEAST_PATIENCE = 100.0
"""Seconds. Flower lets a killed node return after 60."""


def site_secret(folder: Path) -> bytes:
    """The site's own entropy, drawn once and kept in `folder`, which only its owner can read."""
    if not (path := folder / "secret").exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with writing(path, durable=True) as stream:
            stream.write(secrets.token_bytes(32))
    return path.read_bytes()


class DurableNodeApp(NodeApp):
    """Flower keeps a node's state in memory. This keeps it in the file that `file_of` names."""

    def __init__(
        self, site_of: Callable[[Settings, Settings], Site], file_of: Callable[[Settings, Settings], Path]
    ) -> None:
        super().__init__(lambda node, run: [site_of(node, run)])
        self._file_of = file_of

    def reply_to(self, message: Message, context: Context) -> Message:
        [(client, request)] = read_requests(message.content).items()
        path, saved = self._file_of(context.node_config, context.run_config), {}
        if path.exists():
            with reading_npz(path, "Restore the node's state, or delete the server's result to start again.") as file:
                saved = from_bytes(file)
        if (accepted := request.accepted) and f"{client} answered {accepted}" not in saved:
            [site] = self._sites(context)
            if site.kind is not Client or site.trainer.optimiser.moments:
                raise RunError(f"its state after round {accepted} is gone. Restore it, or start the job again")
        context.state = RecordDict({key: to_record(state) for key, state in saved.items()})
        reply = super().reply_to(message, context)
        states = {key: from_record(context.state.pop(key)) for key in list(context.state)}
        with writing(path, durable=True) as stream:
            np.savez(stream, allow_pickle=False, **to_bytes(states | {f"{client} answered {request.round}": {}}))
        return reply


class PatientGrid:
    """A Flower Grid that sends a message again once a node that lost it is back. A node answers a repeat alike."""

    def __init__(self, grid: Any) -> None:
        self._grid = grid
        self.get_node_ids = grid.get_node_ids
        self._patience = _LEAST_PATIENCE

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float) -> list[Message]:
        deadline, unsent, replies = monotonic() + timeout, list(messages), []
        pause, began = 0.005, monotonic()
        waiting: dict[str, Message] = {}
        while (unsent or waiting) and monotonic() < deadline:
            online = set(self.get_node_ids())
            # A node can also go and return between two looks. So silence counts too, with ever more patience.
            if is_overdue := monotonic() > began + self._patience:
                self._patience, began = 4 * self._patience, monotonic()
            lost = [key for key, own in waiting.items() if is_overdue or own.metadata.dst_node_id not in online]
            unsent += map(waiting.pop, lost)
            for message in [each for each in unsent if each.metadata.dst_node_id in online]:
                to = message.metadata
                again = Message(message.content, to.dst_node_id, to.message_type, ttl=to.ttl, group_id=to.group_id)
                if key := next(iter(self._grid.push_messages([again])), None):
                    waiting[key], unsent = with_id(message, key), [each for each in unsent if each is not message]
            sleep(pause := min(2 * pause, _LONGEST_PAUSE))
            for reply in self._grid.pull_messages(list(waiting)) if waiting else ():
                message = waiting.pop(reply.metadata.reply_to_message_id)
                if was_lost(reply):
                    unsent.append(message)
                else:
                    replies.append(reply)
        return replies
