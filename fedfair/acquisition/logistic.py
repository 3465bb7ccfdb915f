"""L2-regularised logistic regression by Newton's method, which leaves the Hessian that influence needs.

The objective is the summed log loss plus `l2`/2 times the squared weights, with a free intercept: the one
that scikit-learn minimises at C = 1/`l2`. Rows are widened to float64 a block at a time, so a fit needs
little memory beyond its input.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from fedfair.errors import RunError
from fedfair.vectors import Floats

_BLOCK = 1024
_MOST_PASSES = 200
_SETTLED = 1e-5  # of the Newton decrement; the step taken after it roughly squares what is left
_THINNING = 8


class WeightedRows(NamedTuple):
    """Rows to fit. A target is the chance of the favourable label, and a weight counts the row."""

    features: Floats
    targets: Floats
    weights: Floats


@dataclass(frozen=True)
class Logistic:
    """A fitted model: its parameters, intercept last, and the Cholesky factor of its objective's Hessian."""

    parameters: Floats
    factor: tuple[Floats, bool]

    def probabilities(self, features: Floats) -> Floats:
        """Each row's chance of the favourable label."""
        return np.asarray(expit(_logits(features, self.parameters)))

    def pulls(self, measured: Floats, by_logit: Floats, candidates: Floats) -> Floats:
        """∇f·H⁻¹x for each candidate x, given the derivative of f by each measured row's logit."""
        gradient = np.zeros_like(self.parameters)
        for rows, block in _blocks(measured):
            gradient += by_logit[rows] @ block
        return _logits(candidates, cho_solve(self.factor, gradient))


def fit(parts: Sequence[WeightedRows], l2: float, start: Floats | None = None) -> Logistic:
    """The optimum over all of `parts`. A `start` near it saves passes and does not change the answer."""
    parameters = _rough_start(parts, l2) if start is None else start
    step, best = np.zeros_like(parameters), np.inf
    for _ in range(_MOST_PASSES):
        loss, gradient, hessian = _derivatives(parts, parameters - step, l2)
        if not loss <= best:
            step = step / 2
            continue
        parameters, best, factor = parameters - step, loss, cho_factor(hessian)
        step = cho_solve(factor, gradient)
        if gradient @ step < _SETTLED:
            return Logistic(parameters - step, (factor[0], bool(factor[1])))
    raise RunError("The logistic model did not converge. Raise its penalty, as with --set l2=10.")


def _rough_start(parts: Sequence[WeightedRows], l2: float) -> Floats:
    """On a long table, the optimum of every few rows: Newton's slow first steps then cost little."""
    size = parts[0].features.shape[1] + 1
    thinned = [WeightedRows(*(column[::_THINNING] for column in part)) for part in parts]
    targets = np.concatenate([part.targets for part in thinned])
    if min(targets.sum(), (1 - targets).sum()) < 5 * size:
        return np.zeros(size)
    return fit(thinned, l2).parameters


def _derivatives(parts: Sequence[WeightedRows], parameters: Floats, l2: float) -> tuple[float, Floats, Floats]:
    penalty = np.append(np.full(len(parameters) - 1, l2), 0.0)
    loss, gradient, hessian = penalty @ parameters**2 / 2, penalty * parameters, np.diag(penalty)
    for features, targets, weights in parts:
        for rows, block in _blocks(features):
            logits = block @ parameters
            chances = expit(logits)
            loss += weights[rows] @ (np.logaddexp(0, logits) - targets[rows] * logits)
            gradient += (weights[rows] * (chances - targets[rows])) @ block
            block *= np.sqrt(weights[rows] * chances * (1 - chances))[:, None]
            hessian += block.T @ block
    return float(loss), gradient, hessian


def _logits(features: Floats, parameters: Floats) -> Floats:
    logits = np.empty(len(features))
    for rows, block in _blocks(features):
        logits[rows] = block @ parameters
    return logits


def _blocks(features: Floats) -> Iterator[tuple[slice, Floats]]:
    """The rows in one reused float64 buffer, with a column of ones for the intercept."""
    buffer = np.empty((min(_BLOCK, len(features)), features.shape[1] + 1))
    for first in range(0, len(features), _BLOCK):
        rows = slice(first, first + _BLOCK)
        block = buffer[: len(features) - first]
        block[:, :-1], block[:, -1] = features[rows], 1
        yield rows, block
