"""A Flower Grid whose nodes are threads of this process. Every private Flower name that fedfair uses is here."""

from collections.abc import Iterable
from concurrent.futures import Executor, Future, wait
from itertools import count

from flwr.app import Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.serverapp import Grid
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

from fedfair.errors import described

_RUN_ID = 1
_FIRST_NODE = SUPERLINK_NODE_ID + 1


class LocalGrid(Grid):
    """Runs one ClientApp for `nodes` nodes, each with a context of its own, on a pool of threads."""

    def __init__(self, app: ClientApp, nodes: int, pool: Executor) -> None:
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
        self._pending: dict[str, Future[Message]] = {}

    def remove(self, partition: int) -> None:
        """Take a node out of the federation, before its first round."""
        del self._contexts[_FIRST_NODE + partition]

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
            ids.append(message_id := next(self._ids))
            vars(message.metadata)["_message_id"] = message_id
            self._pending[message_id] = self._pool.submit(self._deliver, message)
        return ids

    def pull_messages(self, message_ids: Iterable[str]) -> list[Message]:
        ready = [key for key in message_ids if key in self._pending and self._pending[key].done()]
        return [self._pending.pop(key).result() for key in ready]

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> list[Message]:
        ids = self.push_messages(messages)
        wait([self._pending[key] for key in ids], timeout)
        return self.pull_messages(ids)

    def _deliver(self, message: Message) -> Message:
        # Messages may share records, and a network would hand each node its own.
        content = RecordDict({name: type(record)(dict(record)) for name, record in message.content.items()})  # type: ignore[arg-type]
        try:
            own = Message(content=content, metadata=message.metadata)  # type: ignore[call-overload]
            return self._app(own, self._contexts[message.metadata.dst_node_id])
        except Exception as error:  # as on any runtime, a client's failure comes back as a reply
            return Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, described(error)), reply_to=message)
