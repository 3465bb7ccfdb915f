"""Tastan et al., "Aequa: Fair Model Rewards in Collaborative Learning via Slimmable Networks", ICML 2025.

See docs/baselines.md.
"""

import numpy as np
import torch
from torch import Tensor, nn

from fedfair import Client, Decision, Replace, Round, Strategy
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Schema
from fedfair.vectors import Vector

from .members import refuse_games, standalone_scores
from .submodels import Units

_NARROWEST = 0.25
_WIDTHS = np.linspace(_NARROWEST, 1, 31)
_EVEN_ENOUGH = 1e-4
"""Added to the variance of the gains, so that their mean still counts where they are alike."""


class Slimming(Client):
    """Trains once at full width, and once more with a random width for each batch."""

    @classmethod
    def check(cls, schema: Schema, config: RunConfig) -> None:
        refuse_games("aequa", schema)

    def update(self, model: Vector) -> Vector:
        trainer, units = self.trainer, Units(self.trainer.tensor_shapes)

        def narrow_loss(network: nn.Module, x: Tensor, y: Tensor) -> Tensor:
            mask = torch.tensor(units.mask(units.first(self.rng.uniform(_NARROWEST, 1))), device=x.device)
            weights = [(name, weight) for name, weight in network.named_parameters() if weight.requires_grad]
            parts = zip(weights, torch.split(mask, trainer.tensor_sizes), strict=True)
            narrow = {name: weight * part.view(weight.shape) for (name, weight), part in parts}
            return self.task.loss(torch.func.functional_call(network, narrow, x), y)

        start = self.start(self.fit(model))
        return self.keep(trainer.fit(start, self.examples(), narrow_loss, self.schedule(), self.rng)) - model


class Aequa(Strategy):
    """Everyone trains one network at all widths. At the end each gets a width, so that gains are large and alike."""

    needs_standalone = True
    local_training = Slimming

    def setup(self) -> None:
        self.units = Units(self.federation.tensor_shapes)
        self.model = self.federation.initial

    def decide(self, round_: Round) -> Decision:
        trained = round_.sizes > 0
        self.model = self.model + round_.combined(trained / (trained.sum() or 1))
        if round_.number < self.federation.config.rounds:
            return Decision(dict.fromkeys(range(self.clients), Replace(self.model)), shares=1.0)
        models = [self.model * self.units.mask(self.units.first(width)) for width in _WIDTHS]
        contributions = standalone_scores(self)
        gains = np.array(self.federation.validate(models)) - contributions[:, None]
        # For each level of gain, everyone's nearest width that loses nothing, if there is one.
        levels = np.linspace(0, max(0, gains.max()), 101)[:, None, None]
        choices = (np.abs(gains - levels) - 1e6 * np.minimum(gains, 0)).argmin(axis=2)
        choices[:, contributions.argmax()] = len(_WIDTHS) - 1
        got = gains[np.arange(self.clients), choices]
        chosen = choices[(got.mean(axis=1) / (got.var(axis=1) + _EVEN_ENOUGH)).argmax()]
        return Decision(dict(enumerate(Replace(models[place]) for place in chosen)), contributions, _WIDTHS[chosen])
