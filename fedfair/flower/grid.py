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
from fedfair.flower.node_app import commit_state
from fedfair.flower.records import from_record, to_record
from fedfair.training.machine import Workers

_RUN_ID = 1
_FIRST_NODE = SUPERLINK_NODE_ID + 1
States = Mapping[str, Saved]


class LocalGrid(Grid):
    """Runs one ClientApp on a pool of threads. `nodes` is their number, or the clients that each hosts."""

    def __init__(self, app: ClientApp, nodes: int | Sequence[Sequence[int]], pool: Workers) -> None:
        hosts = [[client] for client in range(nodes)] if isinstance(nodes, int) else nodes
        # Flower refuses to make a message until the process has an identity.
        TaskIdentity.run_id, TaskIdentity.task_id, TaskIdentity.node_id = _RUN_ID, 1, SUPERLINK_NODE_ID
        self._app = app
        self._pool = pool
        self._run = Run.create_empty(_RUN_ID)
        self._contexts = {
            node: Context(_RUN_ID, node, {"partition-id": index, "num-partitions": len(hosts)}, RecordDict(), {})
            for index, node in enumerate(range(_FIRST_NODE, _FIRST_NODE + len(hosts)))
        }
        self._context_of = {
            c: own for own, clients in zip(self._contexts.values(), hosts, strict=True) for c in clients
        }
        self._ids = map(str, count())
        self._pending: dict[str, Future[Message]] = {}

    def commit(self, accepted: Sequence[int]) -> None:
        """Free each client's other states now, and not at its next message: see `Request.accepted`."""
        by_client = dict(enumerate(accepted))
        for context in self._contexts.values():
            commit_state(context, by_client)

    def states(self) -> States:
        """What the clients keep between rounds. Each key opens with its client's id."""
        return {key: from_record(record) for own in self._contexts.values() for key, record in list(own.state.items())}

    def restore(self, states: States) -> None:
        """The inverse of `states`, however the clients are hosted now."""
        for key, state in states.items():
            self._context_of[int(key.split()[0])].state[key] = to_record(state)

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
        ids = []
        for message in messages:
            ids.append(key := next(self._ids))
            self._pending[key] = self._pool.submit(self._deliver, with_id(message, key))
        return ids

    def pull_messages(self, message_ids: Iterable[str]) -> list[Message]:
        return [
            self._pending.pop(key).result() for key in message_ids if key in self._pending and self._pending[key].done()
        ]

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> list[Message]:
        messages = list(messages)
        ids = self.push_messages(messages)
        _, late = wait([self._pending[key] for key in ids], timeout)
        blamed = []
        for key, message in zip(ids, messages, strict=True):
            # Those that never got their turn are not to blame.
            if self._pending[key] in late and not self._pending.pop(key).cancel():
                blamed.append(
                    _failed(message, f"no reply within {timeout:g} s; if it is only slow, raise the setting timeout")
                )
        for _ in blamed:
            self._pool.add_thread()
        return blamed + self.pull_messages(ids)

    def _deliver(self, message: Message) -> Message:
        try:
            # Messages may share records, and a network would hand each node its own.
            content = RecordDict({name: record.copy() for name, record in message.content.items()})
            own = Message(content=content, metadata=message.metadata)  # type: ignore[call-overload]
            return self._app(own, self._contexts[message.metadata.dst_node_id])
        except BaseException as error:  # as on any runtime, a client's failure comes back as a reply
            return _failed(message, described(error))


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
