import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from fedfair.acquisition.logistic import WeightedRows, fit


def scikit_learn(features, labels, l2, weights=None):
    model = LogisticRegression(alpha=l2, solver="newton-cholesky", tol=1e-12)
    model.fit(features.astype(float), labels, weights)
    return np.append(model.coef_, model.intercept_)


@given(st.integers(0, 999), st.sampled_from([40, 1024, 3000]), st.sampled_from([0.01, 1.0, 50.0]))
def test_the_fit_matches_scikit_learn(biased_rows, seed, count, l2):
    features, labels, _ = biased_rows(count, seed)
    weights = np.random.default_rng(seed).uniform(0.1, 2, count)
    parts = [WeightedRows(features[rows], labels[rows], weights[rows]) for rows in (slice(25), slice(25, None))]
    assert fit(parts, l2).parameters == pytest.approx(scikit_learn(features, labels, l2, weights), abs=1e-4)


def test_a_far_start_reaches_the_same_optimum(biased_rows):
    features, labels, _ = biased_rows(300)
    parts = [WeightedRows(features, labels, np.ones(300))]
    assert fit(parts, 1.0, np.full(7, 6.0)).parameters == pytest.approx(fit(parts, 1.0).parameters, abs=1e-5)


def test_separable_rows_have_a_finite_optimum():
    features = np.linspace(-1, 1, 200)[:, None]
    labels = (features[:, 0] > 0).astype(int)
    model = fit([WeightedRows(features, labels, np.ones(200))], 1e-3)
    assert model.parameters == pytest.approx(scikit_learn(features, labels, 1e-3), abs=1e-3)


def test_a_fit_does_not_copy_its_input():
    random = np.random.default_rng(0)
    features = random.normal(size=(100_000, 30)).astype(np.float32)
    examples = WeightedRows(features, 1.0 * (features[:, 0] > random.normal(size=100_000)), np.ones(100_000))
    tracemalloc.start()
    fit([examples], 1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 5
