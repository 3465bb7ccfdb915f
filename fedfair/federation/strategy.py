"""The base of every strategy. It does the messaging, so that a subclass holds only its rule."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy as FlowerStrategy

from fedfair.config.base import Settings
from fedfair.errors import RunError
from fedfair.federation.records import frozen, pack, unpack
from fedfair.federation.rewards import Add, Decision, Federation, Replace, Round
from fedfair.federation.roll import roll_call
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
        self.held = [frozen(federation.initial)] * self.clients
        self.alone = list(self.held)
        """Each client's standalone model, with this round's training in it, if the strategy `needs_standalone`."""
        self.facts: dict[str, float | int | bool | None] = {}
        """Figures for summary.json."""
        self.notes: list[str] = []
        """Sentences for whoever reads the results."""
        self.instructions: dict[str, Any] = {}
        """Numbers or text that go to the clients with each model, as their `instructions`."""
        self.nodes: dict[int, int] = {}
        """Each client's node, once the roll has been called."""
        self._asked: list[int] = []
        self._last: tuple[Round, Decision] | None = None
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
        messages = self._messages("train", server_round, self._present(chosen, server_round), grid)
        for client, message in zip(self._asked, messages, strict=True):
            if self.instructions:
                message.content["config"] = ConfigRecord(self.instructions)
            if self.needs_losses:
                message.content["asked"] = ConfigRecord({"loss": True})
            if self.needs_standalone:
                message.content["alone"] = pack(self.alone[client])
        return messages

    def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> tuple[None, None]:
        """Apply the rule to the replies. There is no one global model to return: see `held`."""
        contents = self._contents(server_round, replies)
        updates = np.empty((len(contents), len(self.federation.initial)), dtype=np.float32)
        for row, (client, content) in enumerate(contents.items()):
            updates[row] = unpack(content.pop("update"))  # popped, so that no update is in memory twice
            if self.needs_standalone:
                self.alone[client] = frozen(self.alone[client] + unpack(content.pop("alone")))
        round_ = Round(
            number=server_round,
            clients=np.array(list(contents)),
            updates=updates,
            sizes=np.array([content["metrics"]["num-examples"] for content in contents.values()]),
            reports=[dict(content["report"]) if "report" in content else {} for content in contents.values()],  # type: ignore[arg-type]
            losses=np.array([content["metrics"]["loss"] for content in contents.values() if self.needs_losses]),
        )
        decision = self.decide(round_)
        self._apply(decision)
        self._last = round_, decision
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
        replies = grid.send_and_receive(messages, timeout=self.federation.config.timeout)
        del messages  # they hold the models that this round's rewards replace
        self.aggregate_train(number, replies)
        return self.last_round()

    def last_round(self) -> tuple[Round, Decision]:
        """Hand over the round that was just decided. It is not kept, as its updates are large."""
        last, self._last = self._last, None
        assert last is not None
        return last

    def finish(self, number: int, grid: Grid) -> dict[int, Vector]:
        """Deliver the last rewards. Returns each client's model after one more pass over its own data."""
        messages = self._messages("train.finish", number, set(range(self.clients)), grid)
        contents = self._contents(number, grid.send_and_receive(messages, timeout=self.federation.config.timeout))
        return {client: self.held[client] + unpack(content.pop("update")) for client, content in contents.items()}

    def _present(self, chosen: set[int], number: int) -> set[int]:
        """Those of `chosen` who do not drop out of this round; at least one."""
        if not (chance := self.federation.config.drop_out):
            return chosen
        draws = self.rng("drop-outs", number).random(self.clients)
        return {client for client in chosen if draws[client] >= chance} or {max(chosen, key=draws.__getitem__)}

    def _messages(self, kind: str, number: int, clients: set[int], grid: Grid) -> list[Message]:
        if not self.nodes:
            members = roll_call(grid, self.clients, self.federation.config.timeout)
            # The largest shards go first, so that no worker is left with one at a round's end.
            self.nodes = {c: members[c].node for c in sorted(range(self.clients), key=lambda c: -members[c].size)}
        self._asked = [client for client in self.nodes if client in clients]
        distinct = {id(self.held[client]): self.held[client] for client in clients}
        records = {key: pack(model) for key, model in distinct.items()}
        return [
            Message(RecordDict({"model": records[id(self.held[c])]}), self.nodes[c], kind, group_id=str(number))
            for c in self._asked
        ]

    def _contents(self, number: int, replies: Iterable[Message]) -> dict[int, RecordDict]:
        """The sound replies, in the clients' order whatever the order of arrival."""
        by_node = {reply.metadata.src_node_id: reply for reply in replies}
        came = {client: by_node.get(self.nodes[client]) for client in sorted(self._asked)}
        faults = {client: fault for client, reply in came.items() if (fault := self._fault(reply))}
        # A client that is silent may only have been waiting behind one that hangs.
        for client in sorted(faults, key=lambda client: came[client] is None):
            failure = f"Client {self.federation.names[client]} failed in round {number}: {faults[client]}."
            if self.federation.config.on_failure == "stop" or len(faults) == len(came):
                raise RunError(failure)
            self.notes.append(f"{failure} The round went on without it.")
        return {client: reply.content for client, reply in came.items() if reply is not None and client not in faults}

    def _fault(self, reply: Message | None) -> str | None:
        if reply is None or reply.has_error():
            return "no reply" if reply is None else str(reply.error.reason)
        shape = self.federation.initial.shape
        for update in (unpack(reply.content[name]) for name in ("update", "alone") if name in reply.content):
            if update.shape != shape:
                return f"its update has shape {update.shape}, not {shape}"
            if not np.isfinite(update).all():
                return "its update holds NaN or infinity; a lower --lr may help"
        return None

    def _apply(self, decision: Decision) -> None:
        if not isinstance(decision, Decision) or not isinstance(decision.rewards, Mapping):
            raise TypeError("decide must return a Decision, whose rewards are a dict by client")
        # Clients with the same model and reward share the result, so FedAvg keeps one model however many hold it.
        alike: dict[tuple[int, int], list[int]] = {}
        for client, reward in decision.rewards.items():
            if not isinstance(reward, Add | Replace) or not 0 <= client < self.clients:
                raise TypeError(f"rewards must map the clients 0 to {self.clients - 1} to Add or Replace")
            key = (id(reward.change), id(self.held[client])) if isinstance(reward, Add) else (id(reward.model), 0)
            alike.setdefault(key, []).append(client)
        for clients in alike.values():
            reward, before = decision.rewards[clients[0]], self.held[clients[0]]
            given = np.asarray(reward.change if isinstance(reward, Add) else reward.model)
            if given.shape != before.shape or not np.isfinite(given).all():
                raise ValueError(f"the reward of client {clients[0]} is not {len(before)} finite numbers")
            model = frozen(before + given if isinstance(reward, Add) else given)
            for client in clients:
                self.held[client] = model
