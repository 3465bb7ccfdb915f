from math import isnan

import numpy as np
import pytest
from fairlearn import metrics as fair
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_score

from fedfair.errors import InputError
from fedfair.metrics.gaps import METRIC_RATES, gap, tally, widest


def precision_difference(labels, decided, sensitive_features):
    frame = fair.MetricFrame(
        metrics=precision_score, y_true=labels, y_pred=decided, sensitive_features=sensitive_features
    )
    return frame.difference()


FAIRLEARN = {
    "demographic-parity": fair.demographic_parity_difference,
    "equal-opportunity": fair.equal_opportunity_difference,
    "equalised-odds": fair.equalized_odds_difference,
    "predictive-parity": precision_difference,
}


def draw(seed, groups, rows=1500):
    random = np.random.default_rng(seed)
    group, labels = random.integers(groups, size=rows), random.random(rows) < 0.5
    chances = random.uniform(0.3, 0.7, size=(groups, 2))[group, labels.astype(int)]
    return (random.random(rows) < chances).astype(float), labels, group


@pytest.mark.parametrize("metric", METRIC_RATES)
@pytest.mark.parametrize("groups", [2, 3, 5])
def test_gaps_match_fairlearn(metric, groups):
    decided, labels, group = draw(groups, groups)
    theirs = FAIRLEARN[metric]
    assert gap(decided, labels, group, None, metric) == pytest.approx(theirs(labels, decided, sensitive_features=group))
    assert abs(gap(decided, labels, group, 1, metric)) == pytest.approx(
        theirs(labels, decided, sensitive_features=group == 1)
    )


def test_the_sign_is_everyone_else_minus_the_privileged_group():
    decided, labels = np.array([1.0, 1, 1, 0, 0, 0]), np.ones(6, dtype=bool)
    groups = np.array([0, 0, 1, 1, 2, 2])
    assert gap(decided, labels, groups, 0) == 0.25 - 1
    assert gap(decided, labels, groups, 2) == 0.75 - 0


def test_rows_of_no_known_group_count_for_nobody():
    decided, labels = np.array([1.0, 0, 1, 1]), np.ones(4, dtype=bool)
    assert gap(decided, labels, np.array([0, 1, -1, -1]), 0) == -1


def test_a_tiny_group_does_not_set_the_widest_gap():
    groups = np.repeat([0, 1, 2], [100, 100, 3])
    decided = np.concatenate([np.arange(100) < 50, np.arange(100) < 40, np.ones(3)])
    assert gap(decided, np.ones(203, dtype=bool), groups, None) == pytest.approx(0.1)


def test_in_a_small_table_the_two_largest_groups_are_compared():
    decided, groups = np.array([1.0, 1, 1, 1, 0, 0]), np.array([0, 0, 0, 1, 1, 2])
    assert gap(decided, np.ones(6, dtype=bool), groups, None) == 0.5


@pytest.mark.parametrize(
    ("decided", "labels", "groups", "metric"),
    [
        ([1, 0], [1, 0], [0, 0], "demographic-parity"),
        ([1, 0], [1, 0], [1, 1], "demographic-parity"),
        ([], [], [], "demographic-parity"),
        ([1, 0], [1, 0], [0, 1], "equal-opportunity"),
        ([1, 0], [1, 1], [0, 1], "equalised-odds"),
        ([1, 0], [1, 1], [0, 1], "predictive-parity"),
    ],
)
@pytest.mark.parametrize("privileged", [None, 1])
def test_an_undefined_gap_is_nan(decided, labels, groups, metric, privileged):
    arrays = np.array(decided, dtype=float), np.array(labels, dtype=bool), np.array(groups, dtype=int)
    assert isnan(gap(*arrays, privileged, metric))


def test_a_mistyped_metric_is_named():
    with pytest.raises(InputError, match="Did you mean 'equalised-odds'"):
        gap(*draw(0, 2), None, "equalized-odds")


@given(st.integers(0, 999), st.sampled_from(sorted(METRIC_RATES)), st.sampled_from([None, 0, 2]))
def test_slopes_match_finite_differences(seed, metric, privileged):
    random = np.random.default_rng(seed)
    chances, labels, groups = random.random(300), random.random(300) < 0.5, random.integers(-1, 3, 300)
    contrast, nudge = (
        widest(tally(chances, labels, groups), privileged, metric),
        random.normal(size=300) * 1e-6,
    )
    up, down = (contrast.value(tally(chances + each, labels, groups)) for each in (nudge, -nudge))
    assert contrast.slopes(chances, labels, groups) @ nudge == pytest.approx((up - down) / 2, abs=1e-13)


def test_the_standard_error_matches_the_spread_over_fresh_samples():
    random, groups, labels = np.random.default_rng(0), np.repeat([0, 1], [300, 100]), np.ones(400, dtype=bool)
    tallies = [tally(1.0 * (random.random(400) < 0.3 + 0.3 * groups), labels, groups) for _ in range(1000)]
    contrast = widest(tallies[0], 1, "demographic-parity")
    assert contrast.standard_error(tallies[0]) == pytest.approx(contrast.values(np.array(tallies)).std(), rel=0.1)
