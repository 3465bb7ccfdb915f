"""Fitting one linear model to many weightings of the same rows at once, by L-BFGS in step.

The objective is the summed loss plus half the squared weights, with a free intercept: scikit-learn's at C = 1.
"""

from collections import deque

import torch
from torch import Tensor, nn

from fedfair.data.dataset import Inputs, Labels
from fedfair.vectors import Floats

_MOST_STEPS = 300
_MEMORY = 8
_SETTLED = 1e-3  # of the Newton decrement: the weights are then within 3% of a standard error


class LinearFits:
    """The rows, turned to their principal axes, along which a diagonal comes near to every Hessian."""

    def __init__(self, x: Inputs, y: Labels, classes: int, device: torch.device) -> None:
        rows = torch.tensor(x, device=device).flatten(1)
        self._mean = rows.mean(dim=0)
        self._axes = torch.linalg.eigh((rows - self._mean).T @ (rows - self._mean))[1]
        self._rows = self._turned(rows)
        self._classes = classes
        labels = torch.tensor(y, device=device)
        self._targets = nn.functional.one_hot(labels, classes).T.float() if classes > 2 else labels[None].float()
        self._penalised = nn.functional.pad(torch.ones_like(self._mean), (0, 1))

    def answers(self, weights: Floats, x: Inputs) -> Floats:
        """For each row of `weights`, which has a column for each training row: the fitted model's outputs for `x`."""
        device = self._rows.device
        models = self._fit(torch.tensor(weights, dtype=torch.float32, device=device))
        outputs = (models @ self._turned(torch.tensor(x, device=device).flatten(1)).T).mT
        return (nn.functional.pad(outputs, (1, 0)) if self._classes == 2 else outputs).cpu().numpy()

    def _turned(self, rows: Tensor) -> Tensor:
        return nn.functional.pad((rows - self._mean) @ self._axes, (0, 1), value=1.0)

    def _fit(self, weights: Tensor) -> Tensor:
        scaling = 1 / (0.15 * weights @ self._rows.square() + self._penalised + 1e-9)[:, None]
        models = self._rows.new_zeros(len(weights), len(self._targets), self._rows.shape[1])
        losses, gradients = self._objective(models, weights)
        history: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=_MEMORY)
        lengths = torch.ones_like(losses)
        for _ in range(_MOST_STEPS):
            steps = -lengths * _inverse_hessian(gradients, history, scaling)
            slopes = _dot(steps, gradients)
            going = -slopes > _SETTLED
            if not going.any():
                break
            new_losses, new_gradients = self._objective(models + steps, weights)
            is_better = going & (new_losses <= losses + 1e-6 * losses.abs())
            changes = new_gradients - gradients
            curvatures = _dot(steps, changes)
            history.append((steps, changes, torch.where(is_better & (curvatures > 0), 1 / curvatures, 0)))
            rescaling = history[-1][2] * _dot(changes, scaling * changes)
            scaling = torch.where(rescaling > 0, scaling / rescaling, scaling)
            models = torch.where(is_better, models + steps, models)
            losses = torch.where(is_better, new_losses, losses)
            gradients = torch.where(is_better, new_gradients, gradients)
            lengths = torch.where(is_better, 1, lengths / 3)
        return models

    def _objective(self, models: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        outputs, targets = models @ self._rows.T, self._targets
        if self._classes > 2:
            logs = outputs.log_softmax(dim=1)
            losses, residuals = -(logs * targets).sum(dim=1, keepdim=True), logs.exp_().sub_(targets)
        elif self._classes:
            right = outputs.mul_(2 * targets - 1).sigmoid_()
            losses, residuals = right.clamp(min=1e-30).log_().neg_(), (right - 1).mul_(2 * targets - 1)
        else:
            residuals = outputs - targets
            losses = residuals.square() / 2
        penalties = models * self._penalised
        total = _dot(losses, weights[:, None]) + _dot(penalties, penalties) / 2
        return total, residuals.mul_(weights[:, None]) @ self._rows + penalties


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=(1, 2), keepdim=True)


def _inverse_hessian(gradients: Tensor, history: deque[tuple[Tensor, Tensor, Tensor]], scaling: Tensor) -> Tensor:
    """L-BFGS's two loops."""
    direction, parts = gradients, []
    for step, change, inverse in reversed(history):
        parts.append(inverse * _dot(step, direction))
        direction = direction - parts[-1] * change
    direction = scaling * direction
    for (step, change, inverse), part in zip(history, reversed(parts), strict=True):
        direction = direction + (part - inverse * _dot(change, direction)) * step
    return direction
