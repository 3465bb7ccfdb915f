from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import spearmanr

from fedfair.acquisition.coverage import uncovered_patterns
from fedfair.acquisition.methods import retrained_falls
from fedfair.acquisition.settings import AcquireSettings
from fedfair.acquisition.study import prepare
from fedfair.data.tables import load_table


@pytest.fixture(scope="module", params=["adult", "compas", "german"])
def study(request, real_data):
    settings = AcquireSettings()
    return prepare(load_table(request.param, settings, data_dir=real_data(request.param)), None, settings)


@pytest.mark.slow
def test_influence_agrees_with_retraining(study):
    problem, rows = study.problem, np.arange(40)
    labels = problem.pool.labels[rows]
    estimated = problem.influence(problem.model, problem.aim(problem.model))[rows, labels]
    assert spearmanr(estimated, retrained_falls(problem, rows)[rows, labels]).statistic >= 0.99


def test_uncovered_patterns_match_enumeration(study):
    attributes, threshold = study.attributes()[0][:, :4], study.coverage // 4
    counts = {}
    for size in range(attributes.shape[1] + 1):
        for columns in combinations(range(attributes.shape[1]), size):
            seen = Counter(map(tuple, attributes[:, columns].tolist()))
            for values in product(*(set(attributes[:, column].tolist()) - {-1} for column in columns)):
                counts[tuple(zip(columns, values, strict=True))] = seen[values]
    maximal = {
        pattern: count
        for pattern, count in counts.items()
        if count < threshold and all(counts[less] >= threshold for less in combinations(pattern, len(pattern) - 1))
    }
    assert len(maximal) > 10
    assert uncovered_patterns(attributes, threshold) == maximal
