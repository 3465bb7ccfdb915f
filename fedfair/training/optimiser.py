"""Optimisers whose whole state is one array and a count, so that a client can keep it between rounds."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd


@dataclass(frozen=True)
class Optimiser:
    """torch's SGD or Adam in functional form. Their classes import the compiler, which takes seconds."""

    kind: Literal["sgd", "adam"] = "sgd"
    momentum: float = 0.0
    fused: bool = False
    """Take Adam's step in one pass over memory. It rounds differently."""

    @property
    def moments(self) -> int:
        """How many model-sized vectors it remembers."""
        return 2 if self.kind == "adam" else int(self.momentum > 0)

    @torch.no_grad()
    def step(
        self,
        weights: list[Tensor],
        gradients: list[Tensor],
        moments: list[list[Tensor]],
        lr: float,
        taken: int,
    ) -> None:
        """Change `weights` and `moments` in place, after `taken` earlier steps."""
        if self.kind == "adam":
            counts = [torch.tensor(float(taken), device=weight.device if self.fused else None) for weight in weights]
            if self.fused:  # its kernel walks raw memory, so a gradient must be laid out as its weight is
                gradients = [_laid_like(*pair) for pair in zip(weights, gradients, strict=True)]
            adam(
                weights, gradients, moments[0], moments[1], [], counts, foreach=not self.fused, fused=self.fused,
                amsgrad=False, beta1=0.9, beta2=0.999, lr=lr, weight_decay=0, eps=1e-8, maximize=False,
            )  # fmt: skip
        else:
            velocities: list[Tensor | None] = [*moments[0]] if moments else []
            sgd(
                weights, gradients, velocities, foreach=True,
                weight_decay=0, momentum=self.momentum, lr=lr, dampening=0, nesterov=False, maximize=False,
            )  # fmt: skip


def _laid_like(weight: Tensor, gradient: Tensor) -> Tensor:
    return gradient if gradient.stride() == weight.stride() else torch.empty_like(weight).copy_(gradient)
