"""Fairness, equality and gains over the clients of a run; and intervals over seeds."""

from math import nan
from typing import Any

import numpy as np
import pandas as pd

from fedfair.storage.files import defined

TABLE_SCORES = ("auc", "balanced_accuracy", "gap", "gap_error")
_TWO_CLASSES = ("sensitivity", "specificity", "calibration_error")
_CONSTANT = 1e-12


def summarise(clients: pd.DataFrame) -> dict[str, Any]:
    """The figures of summary.json, from clients.csv. What is undefined is `None`."""
    alone = clients["standalone"]
    figures: dict[str, Any] = {
        **_spread(clients["score"]),
        **_against_standalone(clients["score"], alone),
        "tuned": _spread(clients["tuned"]) | _against_standalone(clients["tuned"], alone),
        "online": _spread(clients["online"]) | {"pearson": pearson(clients["value"], clients["online"])},
        "standalone": _spread(alone),
        "stop_round": None,
        "gap": None,
    }
    if "contribution" in clients:
        figures["agreement"] = {
            "value_pearson": pearson(clients["contribution"], clients["value"]),
            "reward_pearson": pearson(clients["contribution"], clients["score"]),
        }
    return defined(figures | {name: clients[name].mean() for name in (*TABLE_SCORES, *_TWO_CLASSES) if name in clients})


def pearson(first: pd.Series, second: pd.Series) -> float:
    """Pearson's correlation; NaN where a side is constant or incomplete, as FedAvg's scores are constant."""
    sides = np.array([first, second], dtype=np.float64)
    if not (np.ptp(sides, axis=1) > _CONSTANT * np.abs(sides).max(axis=1)).all():
        return nan
    return float(np.corrcoef(*sides)[0, 1])


def _spread(scores: pd.Series) -> dict[str, float]:
    # Measured from the lowest score, so that equal scores give exactly that score and a deviation of 0.
    above = scores - scores.min()
    return {
        "mean": scores.min() + above.mean(),
        "min": scores.min(),
        "max": scores.max(),
        "std": above.std(ddof=0),
    }


def _against_standalone(scores: pd.Series, alone: pd.Series) -> dict[str, float]:
    gains = scores - alone
    return {
        "pearson": pearson(alone, scores),
        "spearman": pearson(alone.rank(), scores.rank()),
        "mean_gain": gains.mean(),
        "min_gain": gains.min(),
        "share_helped": (gains.dropna() > 0).mean(),
    }
