import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp
from statsmodels.stats.multivariate import test_mvmean as hotelling

from fedfair.valuation import settled_p_value


@given(st.integers(0, 10_000), st.integers(2, 10), st.integers(1, 15), st.integers(16, 60))
def test_matches_an_independent_hotelling_test(seed, clients, window, rounds):
    history = np.random.default_rng(seed).normal(size=(rounds, clients)).cumsum(axis=0)
    expected = hotelling(history, history[:-window].mean(axis=0)).pvalue
    assert settled_p_value(history, window) == pytest.approx(expected, rel=1e-6)


def test_one_client_is_a_t_test():
    history = np.random.default_rng(0).normal(size=(25, 1))
    assert settled_p_value(history, 10) == pytest.approx(ttest_1samp(history[:, 0], history[:15].mean()).pvalue)


def test_values_that_sum_to_one_lose_a_degree_of_freedom():
    history = np.random.default_rng(0).dirichlet(np.ones(5), size=30)
    free = history[:, :4]
    assert settled_p_value(history, 15) == pytest.approx(hotelling(free, free[:15].mean(axis=0)).pvalue)


def test_constant_values_have_settled_and_drifting_ones_have_not():
    assert settled_p_value(np.full((20, 3), 0.1), 15) == 1
    drifting = np.arange(20)[:, None] + np.random.default_rng(0).normal(size=(20, 3))
    assert settled_p_value(drifting, 15) < 0.01


@pytest.mark.parametrize("shape", [(15, 3), (18, 18)])
def test_too_few_rounds_give_no_verdict(shape):
    assert np.isnan(settled_p_value(np.random.default_rng(0).normal(size=shape), 15))
