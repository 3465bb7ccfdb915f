"""A fedfair rule in someone else's ServerApp, whose ClientApp was written for Flower's FedAvg."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Result
from flwr.serverapp.strategy import Strategy as FlowerStrategy

from fedfair.config.run import RunConfig
from fedfair.errors import InputError
from fedfair.federation.client_app import LIVES
from fedfair.federation.records import pack, to_record, unpack
from fedfair.federation.rewards import Federation
from fedfair.federation.roll import connected
from fedfair.federation.strategy import Strategy
from fedfair.vectors import Vector

Score = Callable[[Any], float]
_STATISTICS = ("running_mean", "running_var")


class Guest(FlowerStrategy):
    """Sends each node its own model as "arrays", and reads the trained one back with its "num-examples"."""

    def __init__(self, make: Callable[[Federation], Strategy], config: RunConfig, validate: Score | None) -> None:
        self._make, self._config, self._validate = make, config, validate
        self._buffers: dict[tuple[int, str], dict[str, Any]] = {}
        """Running statistics and counters, which each node gets back as it sent them."""

    def start(self, grid: Grid, initial_arrays: ArrayRecord, num_rounds: int = 3, *args: Any, **more: Any) -> Result:
        """Flower's own loop, with the rule set up for this many rounds."""
        self._first = {name: array.numpy() for name, array in initial_arrays.items()}
        self._shared = [k for k, a in self._first.items() if a.dtype.kind == "f" and not k.endswith(_STATISTICS)]
        self.nodes = connected(grid, self._config.clients, self._config.timeout)
        """The nodes' ids, in the order of the values and shares."""
        config = self._config.model_copy(update={"rounds": num_rounds})
        shapes = [self._first[name].shape for name in self._shared]
        initial = self._vector(initial_arrays)
        self._federation = Federation(config, list(map(str, self.nodes)), initial, shapes, self._scores)
        self.rule = self._make(self._federation)
        self.rule.nodes = dict(enumerate(self.nodes))
        return super().start(grid, initial_arrays, num_rounds, *args, **more)

    @property
    def models(self) -> dict[int, ArrayRecord]:
        """The model that each node has earned so far."""
        return {node: self._arrays(held, node, "model") for node, held in zip(self.nodes, self.rule.held, strict=True)}

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        self._asked = self.rule.configure_train(server_round, arrays, config, grid)
        config = ConfigRecord({**config, **self.rule.instructions, "server-round": server_round})
        messages = []
        for asked in self._asked:
            for life in [name for name in LIVES if name in asked.content]:
                node = asked.metadata.dst_node_id
                content = RecordDict(
                    {"arrays": self._arrays(unpack(asked.content[life]), node, life), "config": config}
                )
                messages.append(Message(content, node, "train", group_id=f"{server_round} {life}"))
        return messages

    def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> tuple[ArrayRecord, MetricRecord]:
        """Apply the rule. Flower's one global model is the best-rewarded node's."""
        came = {(reply.metadata.src_node_id, reply.metadata.group_id.partition(" ")[2]): reply for reply in replies}
        self.rule.aggregate_train(server_round, filter(None, (self._translated(asked, came) for asked in self._asked)))
        _, decision = self.rule.last_round()
        values, shares = (np.full(len(self.nodes), each, float) for each in (decision.values, decision.shares))
        top = int(np.nan_to_num(shares).argmax())
        figures = MetricRecord({"values": values.tolist(), "shares": shares.tolist()})
        return self._arrays(self.rule.held[top], self.nodes[top], "model"), figures

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """None: sending everyone the one global model would give away the best reward."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None

    def summary(self) -> None:
        """There is nothing to log."""

    def _translated(self, asked: Message, came: dict[tuple[int, str], Message]) -> Message | None:
        content, node = RecordDict(), asked.metadata.dst_node_id
        for life in [name for name in LIVES if name in asked.content]:
            if (reply := came.get((node, life))) is None or reply.has_error():
                return reply
            [trained], [metrics] = reply.content.array_records.values(), reply.content.metric_records.values()
            self._buffers[node, life] = {k: array.numpy() for k, array in trained.items() if k not in self._shared}
            content["update" if life == "model" else life] = pack(self._vector(trained) - unpack(asked.content[life]))
            if life == "model":
                loss = {"loss": metrics["train_loss"]} if self.rule.needs_losses else {}
                content["metrics"] = MetricRecord({"num-examples": metrics["num-examples"], **loss})
        return Message(content, reply_to=asked)

    def _vector(self, arrays: ArrayRecord) -> Vector:
        return np.concatenate([arrays[name].numpy().ravel() for name in self._shared], dtype=np.float32)

    def _arrays(self, model: Vector, node: int, life: str) -> ArrayRecord:
        tensors = zip(self._shared, self._federation.tensors(model), strict=True)
        shared = {name: tensor.astype(self._first[name].dtype) for name, tensor in tensors}
        return to_record(self._first | self._buffers.get((node, life), {}) | shared)

    def _scores(self, models: Sequence[Vector], rows: int | None = None) -> list[float]:
        if self._validate is None:
            raise InputError("This rule scores models on the server. Give validate, a function of an ArrayRecord.")
        # A model that is no node's own is scored with the mean of their statistics.
        sent = [arrays for (_, life), arrays in self._buffers.items() if life == "model"] or [self._first]
        names = [name for name in self._first if name.endswith(_STATISTICS)]
        self._buffers[0, "server"] = {name: np.mean([each[name] for each in sent], axis=0) for name in names}
        return [float(self._validate(self._arrays(model, 0, "server"))) for model in models]
