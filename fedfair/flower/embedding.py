"""A fedfair rule in someone else's ServerApp, whose ClientApp was written for Flower's FedAvg."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Result

from fedfair import plugins
from fedfair.config.run import RunConfig
from fedfair.errors import InputError
from fedfair.federation.client import Client
from fedfair.federation.protocol import ALONE, HELD, TRACKS, Reply, Request
from fedfair.federation.round import Federation
from fedfair.federation.server import Server
from fedfair.flower.adapter import Adapter, Clients
from fedfair.flower.nodes import connected
from fedfair.flower.records import to_record
from fedfair.simulation.components import strategy_class
from fedfair.vectors import Vector

Scorer = Callable[[ArrayRecord], float]
_STATISTICS = ("running_mean", "running_var")


def strategy(rule: Any, *, clients: int, validate: Scorer | None = None, **settings: Any) -> Embedded:
    """Return a Flower strategy that runs `rule`, a name or a class, with `clients` ClientApps written for FedAvg.

    `validate` scores an ArrayRecord, higher being better, for the rules that need that. Other keywords are
    settings, as for `fedfair.run`.
    """
    with plugins.holding() as objects:
        given = plugins.given_settings(None, {"strategy": rule, "clients": clients, "lr_decay": 1} | settings)
        return Embedded(RunConfig.from_toml(given), validate, objects)


class Embedded(Adapter):
    """Sends each node its own model as "arrays", and reads the trained one back with its "num-examples"."""

    def __init__(self, config: RunConfig, validate: Scorer | None, objects: dict[str, object]) -> None:
        self._config, self._validate, self._objects = config, validate, objects
        self._kind = strategy_class(config.strategy)
        if self._kind.pools_data:
            raise InputError(f"{config.strategy} needs everyone's rows in one place. Use `fedfair run` for it.")
        if not self._kind.trains or self._kind.local_training is not Client:
            raise InputError(f"{config.strategy} needs fedfair's own ClientApp. Use `fedfair export`.")
        self._options = plugins.options_of(self._kind, config.strategy, config.options)
        self._buffers: dict[tuple[int, str], dict[str, Any]] = {}
        """Running statistics and counters by client and track, which each node gets back as it sent them."""

    def start(
        self,
        grid: Grid,
        initial_arrays: ArrayRecord,
        num_rounds: int = 3,
        timeout: float | None = None,
        *args: Any,
        **more: Any,
    ) -> Result:
        """Flower's own loop, with the rule set up for this many rounds. `timeout` overrides the setting."""
        timeout = timeout or self._config.timeout
        self._first = {name: array.numpy() for name, array in initial_arrays.items()}
        self._shared = [k for k, a in self._first.items() if a.dtype.kind == "f" and not k.endswith(_STATISTICS)]
        self.nodes = connected(grid, self._config.clients, timeout)
        """The nodes' ids, in the order of the values and shares."""
        config = self._config.model_copy(update={"rounds": num_rounds, "timeout": timeout})
        shapes = [self._first[name].shape for name in self._shared]
        names, initial = list(map(str, self.nodes)), self._vector(initial_arrays)
        self._federation = Federation(config, names, initial, shapes, self._scores)
        with plugins.holding(self._objects):
            self.rule = self._kind(self._federation, self._options)
        super().__init__(Server(self.rule))
        self.node_of = dict(enumerate(self.nodes))
        return super().start(grid, initial_arrays, num_rounds, timeout, *args, **more)

    @property
    def models(self) -> dict[int, ArrayRecord]:
        """The model that each node has earned so far."""
        return {node: self._own_arrays(self.rule.held[client], client) for client, node in self.node_of.items()}

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        if not hasattr(self, "rule"):
            raise InputError(
                f"fedfair.flower.strategy({self._config.strategy!r}) cannot run inside another strategy, such as "
                "Flower's DifferentialPrivacy wrappers: they assume one model for all nodes. Call its own start."
            )
        self._train_config = config
        return super().configure_train(server_round, arrays, config, grid)

    def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> tuple[ArrayRecord, MetricRecord]:
        """Apply the rule. Flower's one global model is the best-rewarded node's."""
        super().aggregate_train(server_round, replies)
        _, decision = self.take_round()
        values, shares = (np.full(len(self.nodes), each, float) for each in (decision.values, decision.shares))
        top = int(np.nan_to_num(shares).argmax())
        figures = MetricRecord({"values": values.tolist(), "shares": shares.tolist()})
        return self._own_arrays(self.rule.held[top], top), figures

    def _messages(self, requests: Mapping[int, Request]) -> dict[Clients, list[Message]]:
        messages: dict[int, list[Message]] = {client: [] for client in requests}
        for client, request in requests.items():
            config = ConfigRecord({**self._train_config, **request.instructions, "server-round": request.round})
            for track, model in request.models.items():
                content = RecordDict({"arrays": self._own_arrays(model, client, track), "config": config})
                group = f"{request.round} {track}"
                messages[client].append(Message(content, self.nodes[client], "train", ttl=self.timeout, group_id=group))
        return {(client,): own for client, own in messages.items()}

    def _replies(self, clients: Clients, messages: list[Message]) -> list[Reply]:
        [client] = clients
        sent = {HELD: self.rule.held[client], ALONE: self.rule.alone[client]}
        updates: dict[str, Vector] = {}
        for track, message in zip(TRACKS, messages, strict=False):
            [trained] = message.content.array_records.values()
            self._buffers[client, track] = {k: array.numpy() for k, array in trained.items() if k not in self._shared}
            updates[track] = self._vector(trained) - sent[track]
        metrics: Any
        [metrics] = messages[0].content.metric_records.values()
        return [Reply(updates, metrics["num-examples"], metrics["train_loss"] if self.rule.needs_losses else None)]

    def _vector(self, arrays: ArrayRecord) -> Vector:
        return np.concatenate([arrays[name].numpy().ravel() for name in self._shared], dtype=np.float32)

    def _own_arrays(self, model: Vector, client: int, track: str = HELD) -> ArrayRecord:
        return self._arrays(model, self._buffers.get((client, track), {}))

    def _arrays(self, model: Vector, buffers: dict[str, Any]) -> ArrayRecord:
        tensors = zip(self._shared, self._federation.tensors(model), strict=True)
        shared = {name: tensor.astype(self._first[name].dtype) for name, tensor in tensors}
        return to_record(self._first | buffers | shared)

    def _scores(self, models: Sequence[Vector], rows: int | None = None) -> list[float]:
        if self._validate is None:
            raise InputError("This rule scores models on the server. Give validate, a function of an ArrayRecord.")
        # A model that is no node's own is scored with the mean of their statistics.
        sent = [arrays for (_, track), arrays in self._buffers.items() if track == HELD] or [self._first]
        names = [name for name in self._first if name.endswith(_STATISTICS)]
        means = {name: np.mean([each[name] for each in sent], axis=0) for name in names}
        return [float(self._validate(self._arrays(model, means))) for model in models]
