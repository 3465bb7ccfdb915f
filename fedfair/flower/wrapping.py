"""Flower's own strategies, and anyone's written for Flower, as fedfair rules."""

import logging
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from inspect import Parameter, signature
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import strategy as built_in

from fedfair import plugins
from fedfair.federation.round import Decision, Replace, Round
from fedfair.federation.strategy import Strategy
from fedfair.flower.records import from_record, to_record
from fedfair.vectors import Vector

_NOT_OPTIONS = ("_key", "_fn", "_nodes", "fraction_evaluate", "client_learning_rate")


class Wrapped(Strategy):
    """The Flower strategy chooses who trains and aggregates their models. Everyone gets the result."""

    flower: ClassVar[Any]

    def setup(self) -> None:
        fixed = {"min_train_nodes": 1, "min_available_nodes": 1, "client_learning_rate": self.federation.config.lr}
        taken = {name: value for name, value in fixed.items() if name in signature(self.flower).parameters}
        with self._seeded_and_quiet(0):
            self.inner = self.flower(**taken, **dict(self.options))
        self.records: dict[str, Any] = {}
        """Between rounds, the Flower strategy's records as arrays, which a checkpoint can hold."""

    def select(self, number: int) -> Iterable[int]:
        vars(self.inner).update({name: to_record(arrays) for name, arrays in self.records.items()})
        nodes = SimpleNamespace(get_node_ids=lambda: self.federation.members.tolist())
        with self._seeded_and_quiet(number):
            messages = self.inner.configure_train(number, self._record(self.held[0]), ConfigRecord(), nodes)
            self.asked = {message.metadata.dst_node_id: message for message in messages}
        configs = next(iter(self.asked.values())).content.config_records.values()
        self.instructions = {key: value for each in configs for key, value in each.items() if key != "server-round"}
        return self.asked

    def decide(self, round_: Round) -> Decision:
        replies = []
        for row in np.flatnonzero(round_.sizes):
            metrics = MetricRecord({"num-examples": int(round_.sizes[row])})
            if self.needs_losses:
                metrics["train_loss"] = float(round_.losses[row])
            content = RecordDict({"arrays": self._record(self.held[0] + round_.updates[row]), "metrics": metrics})
            replies.append(Message(content, reply_to=self.asked[round_.clients[row]]))
        with self._seeded_and_quiet(round_.number):
            arrays, _ = self.inner.aggregate_train(round_.number, replies)
        self.asked = {}
        self.records = {name: from_record(r) for name, r in vars(self.inner).items() if isinstance(r, ArrayRecord)}
        vars(self.inner).update(dict.fromkeys(self.records))
        if arrays is None:
            return Decision({})
        model = np.concatenate([array.numpy().ravel() for array in arrays.values()])
        return Decision(dict.fromkeys(range(self.clients), Replace(model)), shares=1.0)

    def _record(self, model: Vector) -> ArrayRecord:
        return to_record({str(place): tensor for place, tensor in enumerate(self.federation.tensors(model))})

    @contextmanager
    def _seeded_and_quiet(self, number: int) -> Iterator[None]:
        """Flower's strategies draw from Python's global generator, and log every step."""
        logger, before = logging.getLogger("flwr"), random.getstate()
        level = logger.level
        logger.setLevel(logging.ERROR)
        random.seed(int(self.rng("flower", number).integers(2**63)))
        try:
            yield
        finally:
            random.setstate(before)
            logger.setLevel(level)


def is_flower_strategy(found: object) -> bool:
    """Whether `found` is a strategy class written for Flower."""
    return isinstance(found, type) and issubclass(found, built_in.Strategy)


def wrapped(flower: str | type, description: str = "", **defaults: object) -> type[Strategy]:
    """The rule that runs a Flower strategy. Its constructor's plain arguments are the options."""
    kind = getattr(built_in, flower) if isinstance(flower, str) else flower
    parameters = signature(kind, eval_str=True).parameters
    options = [
        each.replace(default=defaults.get(name, each.default))
        for name, each in parameters.items()
        if not name.endswith(_NOT_OPTIONS) and each.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
    ]
    members = {"flower": kind, "Options": plugins.settings_of(options), "needs_losses": "train_loss_key" in parameters}
    return type(kind.__name__, (Wrapped,), members | {"__doc__": description})
