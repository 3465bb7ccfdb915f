"""The summary game. Sums of features add over members, so they give any coalition's ridge model."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import eigh, get_lapack_funcs, qr

from fedfair.vectors import Bools, Floats

WIDTH = 256
"""The game is played on this many principal axes of the features."""
_PENALTY = 1 / 8
"""For each feature. It is light, so that wrong labels harm the stand-in as they harm a network."""


class Summary(NamedTuple):
    """Σ f fᵀ and Σ f yᵀ over some rows. The last feature is 1, so both end in the counts."""

    gram: Floats
    moments: Floats

    @classmethod
    def of(cls, features: Floats, targets: Floats) -> Self:
        """`targets` has one column a class, or one for a number."""
        rows = with_ones(features)
        return cls(rows.T @ rows, rows.T @ targets.astype(rows.dtype))

    def along(self, axes: Floats) -> Self:
        """The summary that the features times `axes` would have given."""
        return type(self)(axes.T @ self.gram @ axes, axes.T @ self.moments)


def with_ones(features: Floats) -> Floats:
    """`features`, and the constant one."""
    return np.column_stack([features, np.ones(len(features), features.dtype)])


def principal_axes(features: Floats, width: int = WIDTH) -> Floats:
    """The matrix that takes features and a 1 to at most `width` centred ones, of mean variance 1, and a 1."""
    mean, (rows, count) = features.mean(axis=0), features.shape
    centred, axes = features - mean, np.eye(count, dtype=features.dtype)
    if count > width and rows > width:
        # One round of subspace iteration is near enough, and far quicker than a full decomposition.
        start = np.random.default_rng(0).standard_normal((rows, min(count, rows, width + 32)), np.float32)
        first = qr(centred.T @ start, mode="economic")[0]
        basis = qr(centred.T @ (centred @ first), mode="economic")[0]
        axes = basis @ eigh((along := centred @ basis).T @ along)[1][:, ::-1][:, :width]
    elif count > width:  # too few rows to tell the axes
        axes = np.random.default_rng(0).standard_normal((count, width), np.float32)
    axes = axes / (np.sqrt(np.square(centred @ axes).mean()) or 1)
    matrix = np.zeros((count + 1, axes.shape[1] + 1), features.dtype)
    matrix[:-1, :-1], matrix[-1, :-1], matrix[-1, -1] = axes, -mean @ axes, 1
    return matrix


def ridge(summary: Summary, penalty: float) -> Floats:
    """For a number: the weights, intercept last, that the summarised rows themselves would give."""
    count, sums, total = summary.gram[-1, -1], summary.gram[:-1, -1:], summary.moments[-1:]
    weights = _solved(
        summary.gram[:-1, :-1] - sums @ sums.T / count, penalty, summary.moments[:-1] - sums @ total / count
    )
    return np.vstack([weights, (total - sums.T @ weights) / count])


def discriminant(summary: Summary, penalty: float, priors: Floats | None = None) -> Floats:
    """For classes: the ridge model as linear discriminant analysis, whose outputs are logits.

    A plain fit to one-hot labels lets large classes mask a small one. `priors` are by default the rows' own.
    """
    counts = summary.moments[-1]
    is_held = counts > 0.5
    means = summary.moments[:-1] / np.where(is_held, counts, np.inf)
    centre = summary.gram[:-1, -1:] / summary.gram[-1, -1]  # without it, all classes share a huge term
    scatter = summary.gram[:-1, :-1] - summary.moments[:-1] @ means.T
    weights = _solved(scatter, penalty, means - centre) * (counts.sum() + penalty)
    odds = np.log(np.maximum(counts if priors is None else priors, 1e-9))
    intercepts = odds - (weights * (means + centre)).sum(axis=0) / 2
    # A class that no row shows is never the answer.
    weights[:, ~is_held] = weights[:, [counts.argmax()]]
    intercepts[~is_held] = intercepts[counts.argmax()] - 30
    return np.vstack([weights, intercepts], dtype=weights.dtype)


def _solved(scatter: Floats, penalty: float, right: Floats) -> Floats:
    scatter[np.diag_indices(len(scatter))] += penalty
    solve: Any = get_lapack_funcs("posv", [scatter])
    _, solution, failed = solve(scatter.T, right, lower=True)  # OpenBLAS is quicker with this half
    return _solved(scatter, 10 * penalty, right) if failed else np.asarray(solution)  # rounding left it indefinite


class SummaryGame:
    """Each coalition's model, and its answers for validation rows. `fit` takes a summary and a penalty."""

    def __init__(
        self, summaries: Sequence[Summary], validation: Floats, fit: Callable[[Summary, float], Floats]
    ) -> None:
        self._grams = np.array([summary.gram for summary in summaries])
        self._moments = np.array([summary.moments for summary in summaries])
        self._validation, self._fit = validation, fit

    def answers(self, coalitions: Bools) -> Floats:
        """Coalitions × validation rows × targets."""
        members, penalty = coalitions.astype(self._grams.dtype), _PENALTY * self._validation.shape[1]
        sums = map(Summary, np.tensordot(members, self._grams, 1), np.tensordot(members, self._moments, 1), strict=True)
        outputs: Floats = self._validation @ np.hstack([self._fit(summary, penalty) for summary in sums])
        return outputs.reshape(len(outputs), len(coalitions), -1).swapaxes(0, 1)
