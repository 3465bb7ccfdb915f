"""A Flower Grid whose nodes are threads of this process. Every private Flower name that fedfair uses is here."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from itertools import count

from flwr.app import Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.serverapp import Grid
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

from fedfair.errors import described
from fedfair.federation.state import Saved
from fedfair.flower.node_app import Delivery, NodeApp, commit_state
from fedfair.flower.records import from_record, to_record
from fedfair.training.machine import Workers

_RUN_ID = 1
_FIRST_NODE = SUPERLINK_NODE_ID + 1
States = Mapping[int, Mapping[str, Saved]]


class LocalGrid(Grid):
    """Runs one ClientApp for `nodes` nodes, each with a context of its own, on a pool of threads."""

    def __init__(self, app: ClientApp, nodes: int, pool: Workers) -> None:
        # Flower refuses to make a message until the process has an identity.
        TaskIdentity.run_id, TaskIdentity.task_id, TaskIdentity.node_id = _RUN_ID, 1, SUPERLINK_NODE_ID
        self._app = app
        self._pool = pool
        self._run = Run.create_empty(_RUN_ID)
        self._contexts = {
            node: Context(_RUN_ID, node, {"partition-id": index, "num-partitions": nodes}, RecordDict(), {})
            for index, node in enumerate(range(_FIRST_NODE, _FIRST_NODE + nodes))
        }
        self._ids = map(str, count())
        self._pending: dict[str, tuple[Future[list[Message]], int]] = {}
        """For each message, the job that answers it and its place there."""

    def commit(self, accepted: Sequence[int]) -> None:
        """Free each client's other states now, and not at its next message: see `Request.accepted`."""
        for context, number in zip(self._contexts.values(), accepted, strict=True):
            commit_state(context, number)

    def states(self) -> States:
        """What each client keeps between rounds."""
        return {
            client: {key: from_record(record) for key, record in list(context.state.items())}
            for client, context in enumerate(self._contexts.values())
        }

    def restore(self, states: States) -> None:
        """The inverse of `states`."""
        for client, records in states.items():
            self._contexts[_FIRST_NODE + client].state = RecordDict({k: to_record(r) for k, r in records.items()})

    def set_run(self, run: Run) -> None:
        self._run = run

    @property
    def run(self) -> Run:
        return self._run

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def get_node_ids(self) -> list[int]:
        return list(self._contexts)

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        deliveries = [(message, self._contexts[message.metadata.dst_node_id]) for message in messages]
        ids = [next(self._ids) for _ in deliveries]
        for (message, _), message_id in zip(deliveries, ids, strict=True):
            with_id(message, message_id)
        batches = self._app.batches(deliveries) if isinstance(self._app, NodeApp) else []
        batched = {place for batch in batches for place in batch}
        for places in [[place] for place in range(len(deliveries)) if place not in batched] + batches:
            job = self._pool.submit(self._deliver, [deliveries[place] for place in places])
            self._pending |= {ids[place]: (job, within) for within, place in enumerate(places)}
        return ids

    def pull_messages(self, message_ids: Iterable[str]) -> list[Message]:
        ready = [self._pending.pop(key) for key in message_ids if key in self._pending and self._pending[key][0].done()]
        return [job.result()[within] for job, within in ready]

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> list[Message]:
        messages = list(messages)
        ids = self.push_messages(messages)
        _, late = wait({self._pending[key][0] for key in ids}, timeout)
        # Those that never got their turn are not to blame.
        hanging = {job for job in late if not job.cancel()}
        for _ in hanging:
            self._pool.add_thread()
        blamed = []
        for key, message in zip(ids, messages, strict=True) if late else ():
            if (job := self._pending[key][0]) in late:
                del self._pending[key]
                cause = f"no reply within {timeout:g} s; if it is only slow, raise the setting timeout"
                if job in hanging:
                    blamed.append(_failed(message, cause))
        return blamed + self.pull_messages(ids)

    def _deliver(self, deliveries: Sequence[Delivery]) -> list[Message]:
        try:
            if len(deliveries) > 1 and isinstance(self._app, NodeApp):
                return self._app.reply_to(deliveries)
            [(message, context)] = deliveries
            # Messages may share records, and a network would hand each node its own.
            content = RecordDict({name: record.copy() for name, record in message.content.items()})
            return [self._app(Message(content=content, metadata=message.metadata), context)]  # type: ignore[call-overload]
        except BaseException as error:  # as on any runtime, a client's failure comes back as a reply
            return [_failed(message, described(error)) for message, _ in deliveries]


def with_id(message: Message, message_id: str) -> Message:
    """`message`, now known by this id."""
    vars(message.metadata)["_message_id"] = message_id
    return message


def was_lost(reply: Message) -> bool:
    """Whether Flower sent this in place of a node that went away."""
    lost = (ErrorCode.NODE_UNAVAILABLE, ErrorCode.MESSAGE_UNAVAILABLE, ErrorCode.REPLY_MESSAGE_UNAVAILABLE)
    return reply.has_error() and reply.error.code in lost


def _failed(message: Message, cause: str) -> Message:
    return Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, cause), reply_to=message)
