"""The base of every strategy. It does the messaging, so that a subclass holds only its rule."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy as FlowerStrategy

from fedfair.config.base import Settings
from fedfair.errors import RunError
from fedfair.federation.records import pack, unpack
from fedfair.federation.rewards import Add, Decision, Federation, Replace, Round
from fedfair.randomness import generator
from fedfair.vectors import Vector


class Strategy(FlowerStrategy):
    """A Flower strategy in which each client holds a model of its own.

    A client trains from the model that it holds, uploads the change and drops it. Only a reward alters that
    model. The server applies rewards to its record of it, `held`, and sends the result with the client's next
    message, so a repeated message can never apply a reward twice.
    """

    class Options(Settings):
        """A subclass declares its settings here. They are set in the config's section of its name."""

    needs_losses: ClassVar[bool] = False
    """Whether clients must measure their loss before they train: see `Round.losses`."""
    needs_standalone: ClassVar[bool] = False
    """Whether each client also trains a model alone, from the common start, and shows it: see `alone`."""
    pools_data: ClassVar[bool] = False
    """Whether client 0 is handed everyone's data, as only a simulation can do."""

    def __init__(self, federation: Federation, options: Settings | None = None) -> None:
        self.federation = federation
        self.options: Any = self.Options() if options is None else options
        self.clients = len(federation.names)
        self.held = [_frozen(federation.initial)] * self.clients
        self.alone = list(self.held)
        """Each client's standalone model, with this round's training in it, if the strategy `needs_standalone`."""
        self.facts: dict[str, float | int | bool | None] = {}
        """Figures for summary.json."""
        self.notes: list[str] = []
        """Sentences for whoever reads the results."""
        self.last: tuple[Round, Decision] | None = None
        self._nodes: dict[int, int] = {}
        self._asked: list[int] = []
        self.setup()

    def setup(self) -> None:
        """Hook: set the first state. Raise `InputError` here if the rule cannot serve this federation."""

    def select(self, number: int) -> Iterable[int]:
        """Hook: the clients that train in round `number`, counted from 1."""
        return range(self.clients)

    @abstractmethod
    def decide(self, round_: Round) -> Decision:
        """The rule: each client's value and reward, given a round's updates."""

    def rng(self, purpose: str, number: int = 0) -> np.random.Generator:
        """The generator for one kind of draw in one round."""
        return generator(self.federation.config.seed, f"server {purpose}", round_=number)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """Send each selected client the model that it holds."""
        chosen = {int(client) for client in self.select(server_round)}
        if not chosen or not chosen <= set(range(self.clients)):
            raise ValueError(f"select must give some of the clients 0 to {self.clients - 1}, not {sorted(chosen)}")
        messages = self._messages("train", server_round, chosen, grid)
        for client, message in zip(self._asked, messages, strict=True):
            if self.needs_losses:
                message.content["asked"] = ConfigRecord({"loss": True})
            if self.needs_standalone:
                message.content["alone"] = pack(self.alone[client])
        return messages

    def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> tuple[None, None]:
        """Apply the rule to the replies. There is no one global model to return: see `held`."""
        self.last = None  # frees the last round's updates before this round's are stacked
        contents = list(self._contents(server_round, replies))
        updates = np.empty((len(contents), len(self.federation.initial)), dtype=np.float32)
        for row, (client, content) in enumerate(contents):
            updates[row] = self._update(server_round, client, content["update"])
            if self.needs_standalone:
                self.alone[client] = _frozen(self.alone[client] + self._update(server_round, client, content["alone"]))
        round_ = Round(
            number=server_round,
            clients=np.array([client for client, _ in contents]),
            updates=updates,
            sizes=np.array([content["metrics"]["num-examples"] for _, content in contents]),
            reports=[dict(content["report"]) for _, content in contents],  # type: ignore[arg-type]
            losses=np.array([content["metrics"]["loss"] for _, content in contents if self.needs_losses]),
        )
        decision = self.decide(round_)
        self._apply(decision)
        self.last = round_, decision
        return None, None

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """Clients score nothing: the test set stays outside the federation."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord | None:
        return None

    def summary(self) -> None:
        """Flower calls this to log settings; fedfair writes them to config.toml instead."""

    def play(self, number: int, grid: Grid) -> tuple[Round, Decision]:
        """One round, as Flower's `start` runs it."""
        messages = self.configure_train(number, ArrayRecord(), ConfigRecord(), grid)
        self.aggregate_train(number, grid.send_and_receive(messages))
        assert self.last is not None
        return self.last

    def finish(self, number: int, grid: Grid) -> list[Vector]:
        """Deliver the last rewards. Returns each client's model after one more pass over its own data."""
        replies = grid.send_and_receive(self._messages("train.finish", number, set(range(self.clients)), grid))
        contents = self._contents(number, replies)
        return [self.held[client] + self._update(number, client, reply["update"]) for client, reply in contents]

    def _messages(self, kind: str, number: int, clients: set[int], grid: Grid) -> list[Message]:
        self._nodes = self._nodes or _meet(grid)
        self._asked = [client for client in self._nodes if client in clients]
        distinct = {id(self.held[client]): self.held[client] for client in clients}
        records = {key: pack(model) for key, model in distinct.items()}
        return [
            Message(RecordDict({"model": records[id(self.held[c])]}), self._nodes[c], kind, group_id=str(number))
            for c in self._asked
        ]

    def _contents(self, number: int, replies: Iterable[Message]) -> Iterator[tuple[int, RecordDict]]:
        """Every asked client's reply, in the clients' order whatever the order of arrival."""
        by_node = {reply.metadata.src_node_id: reply for reply in replies}
        for client in sorted(self._asked):
            reply = by_node.get(self._nodes[client])
            if reply is None or reply.has_error():
                raise self._failure(number, client, "no reply" if reply is None else str(reply.error.reason))
            yield client, reply.content

    def _update(self, number: int, client: int, record: object) -> Vector:
        update, shape = unpack(record), self.federation.initial.shape
        if update.shape != shape:
            raise self._failure(number, client, f"its update has shape {update.shape}, not {shape}")
        if not np.isfinite(update).all():
            raise self._failure(number, client, "its update holds NaN or infinity; a lower --lr may help")
        return update

    def _failure(self, number: int, client: int, cause: str) -> RunError:
        return RunError(f"Client {self.federation.names[client]} failed in round {number}: {cause}.")

    def _apply(self, decision: Decision) -> None:
        # Clients with the same model and reward share the result, so FedAvg keeps one model however many hold it.
        results: dict[tuple[int, int], Vector] = {}
        before = list(self.held)
        for client, reward in decision.rewards.items():
            if not isinstance(reward, Add | Replace) or not 0 <= client < self.clients:
                raise TypeError(f"rewards must map the clients 0 to {self.clients - 1} to Add or Replace")
            given = reward.change if isinstance(reward, Add) else reward.model
            key = id(given), id(before[client]) if isinstance(reward, Add) else 0
            if key not in results:
                if np.shape(given) != before[client].shape or not np.isfinite(given).all():
                    raise ValueError(f"the reward of client {client} is not {len(before[client])} finite numbers")
                results[key] = _frozen(before[client] + given if isinstance(reward, Add) else given)
            self.held[client] = results[key]


def _meet(grid: Grid) -> dict[int, int]:
    """Each client's node. The largest shards come first, so that no worker is left with one at a round's end."""
    replies = grid.send_and_receive([Message(RecordDict(), node, "query") for node in grid.get_node_ids()])
    facts: list[Any] = [(reply.content["metrics"], reply.metadata.src_node_id) for reply in replies]
    facts.sort(key=lambda pair: pair[0]["partition-id"])
    largest_first = sorted(range(len(facts)), key=lambda client: -facts[client][0]["num-examples"])
    return {client: facts[client][1] for client in largest_first}


def _frozen(model: Vector) -> Vector:
    """A copy that a rule cannot change by accident, as several clients may hold it."""
    copy = np.array(model, dtype=np.float32)
    copy.flags.writeable = False
    return copy
