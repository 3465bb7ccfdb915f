"""Networks with only some of their hidden units, for the rules that reward with those: fedrac, fedsac and aequa."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from math import prod

import numpy as np
from pydantic import PositiveInt

from fedfair import Decision, InputError, Replace, Round, Settings, Strategy
from fedfair.vectors import Bools, Floats, Vector

from .members import standalone_scores


class Units:
    """The hidden units of a chain of layers. A unit owns the weights into it and out of it, and its bias."""

    def __init__(self, shapes: Sequence[tuple[int, ...]]) -> None:
        layers = [shape for shape in shapes if len(shape) > 1]
        if len(layers) < 2 or any(after[1] % before[0] for before, after in pairwise(layers)):
            raise InputError(
                "This strategy hands out hidden units, so it needs a chain of two or more dense or convolutional "
                "layers. Use --model mlp, or the cnn for images."
            )
        self.shapes = shapes
        self.widths = [shape[0] for shape in layers[:-1]]
        self.count = sum(self.widths)

    def mask(self, kept: Bools) -> Bools:
        """Which parameters a network of the `kept` units has."""
        by_layer = iter(np.split(kept, np.cumsum(self.widths)))
        parts, outputs = [], np.ones(1, dtype=bool)
        for shape in self.shapes:
            if len(shape) > 1:
                inputs = outputs.repeat(prod(shape[1:]) // len(outputs))  # a channel may be flattened into many
                outputs = own if len(own := next(by_layer)) else np.ones(shape[0], dtype=bool)
                parts.append(np.outer(outputs, inputs).ravel())
            else:
                parts.append(outputs if shape == outputs.shape else np.ones(prod(shape), dtype=bool))
        return np.concatenate(parts)

    def first(self, width: float) -> Bools:
        """The first share `width` of each layer's units."""
        return np.concatenate([np.arange(count) < width * count - 1e-9 for count in self.widths])


class Submodels(Strategy):
    """Each client trains some of the hidden units. A parameter moves by the mean update of those who hold it."""

    class Options(Settings):
        rows: PositiveInt = 500
        """The validation rows that units and standalone models are judged on."""

    options: Options
    needs_standalone = True

    def setup(self) -> None:
        self.units = Units(self.federation.tensor_shapes)
        self.model = self.federation.initial
        self.kept = np.ones((self.clients, self.units.count), dtype=bool)

    @abstractmethod
    def allot(self, number: int, contributions: Floats) -> Bools:
        """Clients × units: what each gets after round `number`."""

    def decide(self, round_: Round) -> Decision:
        moved, holders = np.zeros((2, len(self.model)), np.float32)
        for client, update in zip(round_.clients[round_.sizes > 0], round_.updates[round_.sizes > 0], strict=True):
            mask = self.units.mask(self.kept[client])
            moved += mask * update
            holders += mask
        self.model = self.model + moved / np.maximum(holders, 1)
        contributions = standalone_scores(self, self.options.rows)
        self.kept = self.allot(round_.number, contributions)
        rewards = dict(enumerate(map(Replace, map(self.submodel, self.kept))))
        return Decision(rewards, contributions, self.kept.mean(axis=1))

    def submodel(self, kept: Bools) -> Vector:
        return self.model * self.units.mask(kept)
