"""DP-SGD (Abadi et al., 2016), on the gradient of each row that Opacus finds."""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import nn

from fedfair.data.dataset import Examples
from fedfair.errors import InputError, described
from fedfair.training.tasks import Task
from fedfair.training.trainer import Trainer
from fedfair.vectors import Floats, Vector

_VALUES_AT_ONCE = 2**23


class ClippedGradients:
    """Sums the rows' gradients, each at most `clip` long. One object serves one thread."""

    def __init__(self, trainer: Trainer, task: Task) -> None:
        from opacus import GradSampleModule

        warnings.filterwarnings("ignore", "Full backward hook is firing")  # the inputs need no gradient
        network = deepcopy(trainer.original).to(trainer.device).train()
        self._weights: list[Any] = [weight for weight in network.parameters() if weight.requires_grad]
        self._network = GradSampleModule(network, loss_reduction="sum")
        self._trainer, self._task, self.clip = trainer, task, task.config.dp_sgd.clip
        weights = np.array(task.schema.class_weights or [1], np.float32)
        self.heaviest = float(weights.max())
        """Classes are weighed after clipping, which would level them; so the sum is this much too short."""
        self._by_class = weights / self.heaviest

    def __call__(self, model: Vector, rows: Examples) -> Floats:
        trainer, total = self._trainer, np.zeros_like(model)
        nn.utils.vector_to_parameters(torch.tensor(model, device=trainer.device), self._weights)
        for first in range(0, len(rows), size := max(1, _VALUES_AT_ONCE // len(model))):
            part = rows[first : first + size]
            # Opacus reads a convolution's inputs by their strides, as if they were contiguous.
            x, y = (torch.tensor(each, device=trainer.device).contiguous() for each in (part.x, part.y))
            by_row = self._by_class[part.y] if len(self._by_class) > 1 else np.ones(len(part), np.float32)
            weights = torch.tensor(by_row, device=trainer.device)
            (self._task.loss(self._network(x), y, "none") / (weights * self.heaviest)).sum().backward()  # type: ignore[no-untyped-call]
            gradients = torch.cat([weight.grad_sample.flatten(1) for weight in self._weights], dim=1).nan_to_num(
                0, 0, 0
            )
            self._network.zero_grad(set_to_none=True)
            total += (weights / (gradients.norm(dim=1) / self.clip).clamp(min=1) @ gradients).cpu().numpy()
        return total


def descend_privately(
    model: Vector,
    rows: Examples,
    trainer: Trainer,
    task: Task,
    *,
    lr: float,
    count: int,
    multiplier: float,
    rng: np.random.Generator,
) -> Vector:
    """`model` after a round of DP-SGD. `count` is the size that was released, as the true one must not show."""
    clipped, steps = ClippedGradients(trainer, task), task.config.dp_sgd.steps
    sampling, noising = rng.spawn(2)
    with trainer.drawing_alone(rng):
        for _ in range(task.config.epochs * steps):
            batch = rows[np.flatnonzero(sampling.random(len(rows)) < 1 / steps)]
            noise = noising.normal(0, multiplier * clipped.clip, len(model)).astype(np.float32)
            model = model - lr * clipped.heaviest * steps / max(count, steps) * (clipped(model, batch) + noise)
    return model


def check_trainable(trainer: Trainer, task: Task) -> None:
    """Raise `InputError` unless one row's gradient can be told from the others'."""
    try:
        if trainer.has_statistics:
            raise ValueError("BatchNorm mixes the rows of a batch; use GroupNorm")
        labels = np.zeros(2, np.int64 if task.schema.classes else np.float32)
        with trainer.drawing_alone(np.random.default_rng(0)):
            ClippedGradients(trainer, task)(
                trainer.initial, Examples(trainer.example.numpy(), labels, np.zeros(2, int))
            )
    except Exception as error:  # Opacus refuses layers in many ways
        raise InputError(
            f"This model cannot be trained with --epsilon ({described(error)}). Use --model mlp, or --strategy once."
        ) from error
