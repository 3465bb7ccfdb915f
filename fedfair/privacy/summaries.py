"""Summaries that are clipped and noised, on features that are few and white enough to bear it."""

import numpy as np

from fedfair.config.run import RunConfig
from fedfair.privacy.accounting import gaussian_multiplier
from fedfair.valuation.summaries import Summary, principal_axes
from fedfair.vectors import Floats

_NARROWEST, _WIDEST = 4, 128


def private_axes(features: Floats, config: RunConfig) -> Floats:
    """The matrix from the server's `features` and a 1 to white ones: as many as the noise will leave a signal in."""
    noise = gaussian_multiplier(float(np.median(config.epsilon)), config.delta) * config.clients**0.5
    width = np.clip((0.1 * (config.examples or 0) / noise) ** (2 / 3), _NARROWEST, _WIDEST)
    axes = principal_axes(features, max(1, int(min(width, len(features) / 4))))[:, :-1]
    variances = (features @ axes[:-1]).var(axis=0)
    white: Floats = axes / np.sqrt(variances + 1e-4 * variances.max() + 1e-12)
    return white


def sensitivity(width: int) -> float:
    """The longest that one row's part of a release may be: about that of a usual row of `width` white features."""
    return 1.4 * width


def release(features: Floats, targets: Floats, multiplier: float, rng: np.random.Generator) -> Floats:
    """Σ u (u, c·y)ᵀ over the rows, each clipped, plus noise. u is a row's features and then the constant c."""
    width = features.shape[1]
    left = np.column_stack([features, np.full(len(features), _constant(width))]).astype(np.float64)
    right = np.column_stack([left, _constant(width) * targets])
    lengths = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
    sums: Floats = (left / np.maximum(1, lengths / sensitivity(width))[:, None]).T @ right
    return sums + rng.normal(0, multiplier * sensitivity(width), sums.shape)


def private_summary(features: Floats, targets: Floats, multiplier: float, rng: np.random.Generator) -> Summary:
    """A summary made of `release` alone."""
    width, sums = features.shape[1], release(features, targets, multiplier, rng)
    scales = np.append(np.ones(width), np.full(1 + targets.shape[1], _constant(width)))
    sums /= np.outer(scales[: width + 1], scales)
    gram = (sums[:, : width + 1] + sums[:, : width + 1].T) / 2
    # As much again as the noise can take off an eigenvalue, so that every coalition has a model.
    gram[np.arange(width), np.arange(width)] += multiplier * sensitivity(width) * np.sqrt(2 * width)
    gram[-1, -1] = max(gram[-1, -1], 1)
    return Summary(gram.astype(np.float32), sums[:, width + 1 :].astype(np.float32))


def _constant(width: int) -> float:
    """Larger than 1, so that the counts get less of the noise."""
    return float(width**0.5 / 2)
