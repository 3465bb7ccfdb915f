"""fedfair run --set cgsv.valuation=examples/valuation.py:votes --set votes.power=2"""

import numpy as np

from fedfair.vectors import Floats


def votes(updates: Floats, weights: Floats, *, power: float = 1.0) -> Floats:
    """The share of its entries in which a client sides with the weighted majority."""
    majority = np.sign(weights @ np.sign(updates))
    shares: Floats = (np.sign(updates) == majority).mean(axis=1)
    return shares**power
