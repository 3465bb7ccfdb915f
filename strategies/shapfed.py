"""Tastan et al., "Redefining Contributions: Shapley-Driven Federated Learning", IJCAI 2024.

See docs/baselines.md.
"""

import numpy as np
from pydantic import Field

from fedfair import Decision, InputError, Replace, Round, Settings, Strategy
from fedfair.valuation import lengths
from fedfair.vectors import Floats, Ints

from .members import spread

_LEAST = 1e-3


class ShapFed(Strategy):
    """The more a client's last layer agrees with the aggregate's, the nearer it is drawn to the global model."""

    class Options(Settings):
        memory: float = Field(0.9, ge=0, lt=1)
        """The share of its contribution γ that a client keeps each round."""

    options: Options

    def setup(self) -> None:
        self.by_class = self._last_layer()
        self.contribution = np.full(self.clients, np.nan)

    def decide(self, round_: Round) -> Decision:
        # A client without examples in this round is not judged by it.
        trained, memory = round_.sizes > 0, self.options.memory
        judged = round_.clients[trained]
        values = self._agreement(round_.updates[:, self.by_class], self._weights(round_))[trained]
        before = np.where(np.isnan(self.contribution[judged]), values, self.contribution[judged])
        self.contribution[judged] = memory * before + (1 - memory) * values

        local = np.array([self.held[client] for client in round_.clients]) + round_.updates
        model, gamma = self._weights(round_) @ local, self._gamma()
        local += gamma[round_.clients, None] * (model - local)
        rewards = dict(zip(round_.clients.tolist(), map(Replace, local), strict=True))
        return Decision(rewards, spread(values, judged, self.clients), gamma)

    def _gamma(self) -> Floats:
        """γ, kept within (0, 1] so that it can serve as a weight. It is 1 until a client is first judged."""
        gamma: Floats = np.clip(np.nan_to_num(self.contribution, nan=1), _LEAST, 1).astype(np.float32)
        return gamma

    def _weights(self, round_: Round) -> Floats:
        gamma = self._gamma()[round_.clients]
        weights: Floats = gamma / gamma.sum()
        return weights

    @staticmethod
    def _agreement(layers: Floats, weights: Floats) -> Floats:
        """Each client's mean cosine with the aggregate, over the classes of `layers` (clients × classes × inputs)."""
        layers = layers.astype(np.float64)
        aggregate = np.tensordot(weights, layers, axes=1)
        scale = np.linalg.norm(layers, axis=2) * lengths(aggregate)
        means: Floats = ((layers * aggregate).sum(axis=2) / np.where(scale > 0, scale, 1)).mean(axis=1)
        return means

    def _last_layer(self) -> Ints:
        """The places in a model of its last matrix and of the bias after it, one row a class."""
        shapes = self.federation.tensor_shapes
        matrices = [index for index, shape in enumerate(shapes) if len(shape) > 1]
        if not matrices:
            raise InputError("shapfed compares last layers by class, and this model has no matrix. Use cgsv.")
        last, edges = matrices[-1], np.cumsum([0, *self.federation.tensor_sizes])
        classes = shapes[last][0]
        tensors = [last, last + 1] if list(shapes[last + 1 : last + 2]) == [(classes,)] else [last]
        return np.hstack([np.arange(edges[index], edges[index + 1]).reshape(classes, -1) for index in tensors])
