import numpy as np
import pytest
from scipy.special import expit

from fedfair.acquisition.problem import Rows


@pytest.fixture(scope="session")
def biased_rows():
    """`biased_rows(count, seed)` draws rows whose label favours higher group codes, a known feature."""

    def draw(count, seed=0, groups=2, bias=1.0):
        random = np.random.default_rng(seed)
        group = random.integers(groups, size=count)
        numbers = random.normal(size=(count, 4))
        logits = numbers @ [1.2, -0.8, 0.5, 0] + bias * (group / (groups - 1) - 0.5)
        labels = (random.random(count) < expit(logits)).astype(int)
        return Rows(np.column_stack([numbers, np.eye(groups)[group]]).astype(np.float32), labels, group)

    return draw
