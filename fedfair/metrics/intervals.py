"""95% intervals over seeds, kept within the range that a figure can take."""

from collections.abc import Callable
from math import inf, isnan, nan

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fedfair.metrics.units import unit_of

Z = 1.96
Range = tuple[float, float]


def interval(values: pd.Series) -> tuple[float, float]:
    """The mean of the defined `values`, and the half-width of its 95% Student interval."""
    known = values.dropna().astype(float)
    if len(known) < 2:
        return known.mean(), nan
    return known.mean(), float(stdtrit(len(known) - 1, 0.975) * known.std() / np.sqrt(len(known)))


def possible_range(key: str, metric: str = "accuracy") -> Range:
    """What the figure with this key of a summary, such as tuned.min_gain, can be."""
    unit = unit_of(metric)
    span = unit.highest - unit.lowest
    ranges: dict[tuple[str, ...], Range] = {
        ("pearson", "spearman", "gap"): (-1, 1),
        ("helped", "sensitivity", "specificity", "auc", "accuracy", "used", "error"): (0, 1),
        ("gain",): (-span, span),
        ("std",): (0, span / 2),
        ("mean", "min", "max"): (unit.lowest, unit.highest),
        ("seconds", "round", "dropped", "beta"): (0, inf),
    }
    return next((found for endings, found in ranges.items() if key.endswith(endings)), (-inf, inf))


def bounds(mean: float, half_width: float, possible: Range) -> dict[str, float]:
    """`mean`, `low` and `high`; and the half-width as `interval`, unless mean ± that would leave the range."""
    low, high = np.clip([mean - half_width, mean + half_width], min(possible), max(possible)).tolist()
    is_whole = (low, high) == (mean - half_width, mean + half_width)
    return {"mean": mean, "interval": half_width if is_whole else nan, "low": low, "high": high}


def with_interval(mean: float, half_width: float, possible: Range, shown: Callable[[float], str]) -> str:
    """0.36 ±0.20; or, where the range cuts it short, 0.36 (-0.73 to 1.00)."""
    if isnan(half_width):
        return shown(mean)
    figure = bounds(mean, half_width, possible)
    if not isnan(figure["interval"]):
        return f"{shown(mean)} ±{shown(half_width).lstrip('+-')}"
    low, high = sorted([shown(figure["low"]), shown(figure["high"])], key=lambda text: float(text.replace(",", "")))
    return f"{shown(mean)} ({low} to {high})"
