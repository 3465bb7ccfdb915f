"""Flower's own strategies, and anyone's written for Flower, as fedfair rules."""

import logging
import random
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from inspect import Parameter, signature
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import strategy as built_in

from fedfair import plugins
from fedfair.errors import InputError
from fedfair.federation.round import Decision, Replace, Round
from fedfair.federation.strategy import Strategy
from fedfair.flower.records import from_record, to_record
from fedfair.vectors import Vector

_NOT_OPTIONS = re.compile(r".*_key|.*_fn|min_.*_nodes|fraction_evaluate|client_learning_rate")
_CLIPS_ON_CLIENTS = "it leaves clipping to a mod in the ClientApp, and fedfair's clients have none. Clip on the server"
_UNSUPPORTED = {
    built_in.DifferentialPrivacyClientSideAdaptiveClipping: _CLIPS_ON_CLIENTS,
    built_in.DifferentialPrivacyClientSideFixedClipping: _CLIPS_ON_CLIENTS,
    built_in.FedXgbBagging: "it joins trees, and fedfair trains networks",
    built_in.FedXgbCyclic: "it passes trees on, and fedfair trains networks",
}


class Wrapped(Strategy):
    """The Flower strategy chooses who trains and aggregates their models. Everyone gets the result."""

    flower: ClassVar[Any]

    def setup(self) -> None:
        fixed = {"min_train_nodes": 1, "min_available_nodes": 1, "client_learning_rate": self.federation.config.lr}
        taken = {name: value for name, value in fixed.items() if name in signature(self.flower).parameters}
        with self._seeded_and_quiet(0):
            self.inner = self.flower(**taken, **dict(self.options))
        for layer in self._layers():
            if reason := _obstacle(layer, len(self.federation.members)):
                raise _refusal(self.flower, reason)
        self.records: list[dict[str, Any]] = [{} for _ in self._layers()]
        """Between rounds, each layer's records as arrays, which a checkpoint can hold."""

    def select(self, number: int) -> Iterable[int]:
        for layer, records in zip(self._layers(), self.records, strict=True):
            vars(layer).update({name: to_record(arrays) for name, arrays in records.items()})
        nodes, model = SimpleNamespace(get_node_ids=self.federation.members.tolist), self._record(self.held[0])
        with self._seeded_and_quiet(number):
            messages = list(self.inner.configure_train(number, model.copy(), ConfigRecord(), nodes))
        if not messages:
            raise _refusal(self.flower, f"it chose no client in round {number}")
        instructions = [_instructions(message) for message in messages]
        sent = {id(record): record for message in messages for record in message.content.array_records.values()}
        if any(each != instructions[0] for each in instructions) or any(each != model for each in sent.values()):
            raise _refusal(self.flower, "it does not send every client its aggregate, with one config for all")
        self.asked = {message.metadata.dst_node_id: message for message in messages}
        self.instructions = instructions[0]
        return self.asked

    def decide(self, round_: Round) -> Decision:
        replies = []
        for row in np.flatnonzero(round_.sizes):
            metrics = MetricRecord({"num-examples": int(round_.sizes[row])})
            if self.needs_losses:
                metrics["train_loss"] = float(round_.losses[row])
            content = RecordDict({"arrays": self._record(self.held[0] + round_.updates[row]), "metrics": metrics})
            replies.append(Message(content, reply_to=self.asked[round_.clients[row]]))
        with self._seeded_and_quiet(round_.number, "flower's noise") as log:
            arrays, _ = self.inner.aggregate_train(round_.number, replies) if replies else (None, None)
        self.asked = {}
        for layer, records in zip(self._layers(), self.records, strict=True):
            records.clear()
            records |= {name: from_record(r) for name, r in vars(layer).items() if isinstance(r, ArrayRecord)}
            vars(layer).update(dict.fromkeys(records))
        if arrays is None:
            self.notes += [f"{self.flower.__name__} skipped round {round_.number}: {w.getMessage()}" for w in log]
            return Decision({})
        keys = list(map(str, range(len(self.federation.tensor_shapes))))
        if set(arrays) != set(keys):
            raise _refusal(self.flower, "its aggregate does not have the keys of the arrays that it was given")
        model = np.concatenate([arrays[key].numpy().ravel() for key in keys])
        return Decision(dict.fromkeys(range(self.clients), Replace(model)), shares=1.0)

    def _layers(self) -> list[Any]:
        """The Flower strategy, and those that it wraps, as the ones for differential privacy do."""
        layers = [self.inner]
        while inner := [each for each in vars(layers[-1]).values() if isinstance(each, built_in.Strategy)]:
            layers.append(inner[0])
        return layers

    def _record(self, model: Vector) -> ArrayRecord:
        return to_record({str(place): tensor for place, tensor in enumerate(self.federation.tensors(model))})

    @contextmanager
    def _seeded_and_quiet(self, number: int, purpose: str = "flower") -> Iterator[list[logging.LogRecord]]:
        """Flower's strategies draw from the global generators, and log every step. Yields their warnings."""
        logger, warnings = logging.getLogger("flwr"), []

        def keep(record: logging.LogRecord) -> bool:
            if record.levelno >= logging.WARNING:
                warnings.append(record)
            return False

        seed = int(self.rng(purpose, number).integers(2**63))
        with ExitStack() as undo:
            undo.callback(random.setstate, random.getstate())
            undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
            undo.callback(logger.removeFilter, keep)
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            logger.addFilter(keep)
            yield warnings


def _instructions(message: Message) -> dict[str, Any]:
    configs = message.content.config_records.values()
    return {key: value for config in configs for key, value in config.items() if key != "server-round"}


def _obstacle(strategy: Any, clients: int) -> str | None:
    """Why a Flower strategy could not do here what Flower's docs say."""
    if reasons := [reason for kind, reason in _UNSUPPORTED.items() if isinstance(strategy, kind)]:
        return reasons[0]
    if (fraction := getattr(strategy, "fraction_train", 1)) == 0:
        return "with fraction_train=0 nobody trains"
    least = getattr(strategy, "min_train_nodes", 1)
    if (awaited := max(least, getattr(strategy, "min_available_nodes", 1))) > clients:
        return f"it would wait for {awaited} clients, and there are {clients}"
    if isinstance(strategy, built_in.Bulyan):
        needed, chosen = 4 * strategy.num_malicious_nodes + 3, max(least, int(fraction * clients))
        if chosen < needed:
            return f"it needs 4 × num_malicious_nodes + 3 = {needed} clients in a round, and would have {chosen}"
    return None


def _refusal(kind: type, reason: str) -> InputError:
    return InputError(f"The Flower strategy {kind.__name__} cannot run here: {reason}.")


def is_flower_strategy(found: object) -> bool:
    """Whether `found` is a strategy written for Flower."""
    return isinstance(found, built_in.Strategy) or (isinstance(found, type) and issubclass(found, built_in.Strategy))


def wrapped(flower: Any, description: str = "", **defaults: object) -> type[Strategy]:
    """The rule that runs a Flower strategy, given as its class or name. Its plain arguments are the options."""
    kind = getattr(built_in, flower) if isinstance(flower, str) else flower
    if not isinstance(kind, type):
        raise _refusal(type(kind), "each run needs a fresh one. Give its class, and its arguments as options")
    parameters = signature(kind, eval_str=True).parameters
    if any(is_flower_strategy(each.annotation) for each in parameters.values()):
        raise _refusal(kind, "a strategy cannot be an option. Give a subclass whose constructor makes the inner one")
    options = [
        each.replace(default=defaults.get(name, each.default))
        for name, each in parameters.items()
        if not _NOT_OPTIONS.fullmatch(name) and each.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
    ]
    members = {"flower": kind, "Options": plugins.settings_of(options), "needs_losses": "train_loss_key" in parameters}
    return type(kind.__name__, (Wrapped,), members | {"__doc__": description})
