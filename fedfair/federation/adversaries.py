"""Clients that cheat. The setting `mix` places them among honest ones: see docs/quality.md."""

from dataclasses import replace

import numpy as np
from pydantic import Field
from torch import nn

from fedfair.config.base import Settings
from fedfair.data.dataset import Examples
from fedfair.federation.client import Client
from fedfair.valuation.summaries import Summary
from fedfair.vectors import Vector

_LARGEST = 1e30  # float32 overflows soon after
_EXAGGERATION = 5


class Adversary(Client):
    """A client that would train honestly if it were alone."""

    cheats = True


class FreeRider(Adversary):
    """Trains nothing and uploads noise, yet claims its shard's size."""

    class Options(Settings):
        scale: float = Field(0.01, ge=0, le=_LARGEST)
        """Each entry is drawn evenly between minus and plus this; 0 uploads zeros."""

    options: Options

    def update(self, model: Vector) -> Vector:
        return self.rng.uniform(-self.options.scale, self.options.scale, len(model))

    def offered_rows(self) -> Examples:
        """Noise with the look of rows."""
        x, y, count = self.data.x, self.data.y, len(self.data)
        labels = (
            self.rng.integers(len(self.schema.classes), size=count) if self.schema.classes else self.rng.permutation(y)
        )
        return replace(self.data, x=self.rng.permuted(x, axis=0), y=labels)


class LabelFlipper(Adversary):
    """Trains with every label moved on to the next class; in regression, mirrored about the mean."""

    def examples(self) -> Examples:
        classes = len(self.schema.classes)
        return replace(self.data, y=(self.data.y + 1) % classes if classes else -self.data.y)


class RandomSigns(Adversary):
    """Trains honestly, then gives each entry of its update a random sign."""

    def update(self, model: Vector) -> Vector:
        is_flipped, update = self.rng.random(len(model)) < 0.5, super().update(model)
        return np.where(is_flipped, -update, update)


class Rescaler(Adversary):
    """Trains honestly, then multiplies its update."""

    class Options(Settings):
        factor: float = Field(10.0, ge=-_LARGEST, le=_LARGEST)
        """The factor; one below 0 pulls the model backwards."""

    options: Options

    def update(self, model: Vector) -> Vector:
        return self.options.factor * super().update(model)


class Inflater(Adversary):
    """Trains honestly, and claims five times its size."""

    def count_examples(self) -> int:
        return _EXAGGERATION * super().count_examples()

    def summarise(self, features: nn.Module) -> Summary:
        return Summary(*(_EXAGGERATION * sums for sums in super().summarise(features)))


class Duplicator(Adversary):
    """Repeats its rows five times."""

    def examples(self) -> Examples:
        return Examples.join([self.data] * _EXAGGERATION)


class Replayer(FreeRider):
    """Trains nothing, and uploads the change that it last received."""

    def setup(self) -> None:
        self.last: Vector | None = None

    def update(self, model: Vector) -> Vector:
        last, self.last = self.last, model
        return super().update(model) if last is None else model - last


class Impostor(Adversary):
    """Trains honestly, but passes off its reward as the model that it trained alone."""

    def show_alone(self, own: Vector, held: Vector) -> Vector:
        return held - own
