"""Training many copies of a small network at once, each on its own rows, with `torch.vmap`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fedfair.data.dataset import Examples
from fedfair.training.trainer import Fitted, Schedule, Trainer, stacked_forward
from fedfair.vectors import Floats, Ints


class Turn(NamedTuple):
    start: Fitted
    data: Examples
    rng: np.random.Generator


def fit_together(
    trainer: Trainer, turns: Sequence[Turn], loss: Callable[[Tensor, Tensor, str], Tensor], schedule: Schedule
) -> list[Fitted]:
    """What `Trainer.fit` gives for each turn, to rounding. Under Adam, all must have taken equally many steps."""
    order = sorted(range(len(turns)), key=lambda place: -len(turns[place].data))
    turns = [turns[place] for place in order]  # so that those with steps left always come first
    for turn in turns:
        trainer.dropout_seed(turn.rng)
    rows, steps = _batches(turns, schedule)
    x, y = (trainer.on_device(np.concatenate([getattr(turn.data, name) for turn in turns])) for name in "xy")
    places = trainer.on_device(rows)
    # A short batch is padded with rows that weigh nothing.
    shares = (places >= 0) / (places >= 0).sum(dim=2, keepdim=True).clamp(min=1)
    weights = _stacked(trainer, [turn.start.model for turn in turns])
    moments = [_stacked(trainer, [turn.start.moments[k] for turn in turns]) for k in range(trainer.optimiser.moments)]
    anchors = [weight.clone() for weight in weights if schedule.proximal]
    forward = stacked_forward(trainer.network(trainer.initial).train())
    for step in range(steps[0]):
        busy = int((steps > step).sum())
        own, batch = [weight[:busy].detach().requires_grad_() for weight in weights], places[step, :busy].clamp(min=0)
        inputs = x.index_select(0, batch.ravel()).view(*batch.shape, *x.shape[1:])
        errors = loss(forward(own, inputs).flatten(0, 1), y[batch.ravel()], "none")
        gradients = torch.autograd.grad(errors.ravel() @ shares[step, :busy].ravel(), own, materialize_grads=True)
        theirs = [[tensor[:busy] for tensor in moment] for moment in moments]
        pulled = schedule.pulled(gradients, own, [anchor[:busy] for anchor in anchors])
        trainer.optimiser.step(own, pulled, theirs, schedule.lr, turns[0].start.steps + step)
    models, kept = _rows(weights), [_rows(moment) for moment in moments]
    ends = [
        Fitted(models[row], np.array([moment[row] for moment in kept]), turn.start.steps + int(steps[row]))
        for row, turn in enumerate(turns)
    ]
    return [ends[row] for row in np.argsort(order)]


def _batches(turns: Sequence[Turn], schedule: Schedule) -> tuple[Ints, Ints]:
    """Steps × clients × batch: places among all the turns' rows, or -1; and each client's number of steps."""
    sizes = np.array([len(turn.data) for turn in turns])
    width = max(1, min(schedule.batch_size, int(sizes[0])))
    in_epoch = -(-sizes // width)
    rows = np.full((len(turns), schedule.epochs * int(in_epoch[0]) * width), -1)
    spans = zip(
        turns, rows, sizes.tolist(), (sizes.cumsum() - sizes).tolist(), (in_epoch * width).tolist(), strict=True
    )
    for turn, own, size, first, padded in spans:
        for epoch in range(schedule.epochs if size else 0):
            own[epoch * padded : epoch * padded + size] = first + turn.rng.permutation(size)
    return rows.reshape(len(turns), rows.shape[1] // width, width).swapaxes(0, 1), schedule.epochs * in_epoch


def _stacked(trainer: Trainer, vectors: Sequence[Floats]) -> list[Tensor]:
    parts = torch.split(trainer.on_device(np.array(vectors)), trainer.tensor_sizes, dim=1)
    tensors = [part.view(len(part), *shape) for part, shape in zip(parts, trainer.tensor_shapes, strict=True)]
    # A linear layer multiplies by its matrix transposed, and its gradient comes laid out so too.
    return [each.mT.contiguous().mT if each.ndim == 3 else each.contiguous() for each in tensors]


def _rows(tensors: list[Tensor]) -> Floats:
    return torch.cat([tensor.reshape(len(tensor), -1) for tensor in tensors], dim=1).cpu().numpy()
