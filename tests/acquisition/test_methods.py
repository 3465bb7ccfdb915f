import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression

from fedfair.acquisition import methods
from fedfair.acquisition.influence import UNKNOWN, decisions
from fedfair.acquisition.problem import Problem
from fedfair.errors import InputError
from fedfair.metrics.gaps import METRIC_RATES, gap


def gap_after(problem, plan, rows):
    model = problem.refit(plan.rows, plan.appraisal, problem.model)
    decided = decisions(model.probabilities(rows.features))
    return gap(decided, rows.labels == 1, rows.groups, problem.privileged, problem.metric)


def gap_before(problem, rows):
    return gap_after(problem, methods.one_shot(problem, 0), rows)


def without_labels(rows):
    return rows._replace(labels=np.full(len(rows.labels), UNKNOWN))


@pytest.fixture(scope="module")
def problem(biased_rows):
    rows = biased_rows(3000)
    return Problem(rows, rows, privileged=1)


@pytest.mark.parametrize("metric", METRIC_RATES)
@pytest.mark.parametrize(("groups", "privileged"), [(2, 0), (2, 1), (3, None)])
def test_influence_agrees_with_retraining(biased_rows, metric, groups, privileged):
    pool = without_labels(biased_rows(30, 1, groups))
    problem = Problem(biased_rows(1000, 0, groups), pool, privileged, metric)
    estimated = problem.influence(problem.model, problem.aim(problem.model)).ravel()
    true = methods.retrained_falls(problem, np.arange(30)).ravel()
    assert spearmanr(estimated, true).statistic > 0.99
    assert np.linalg.norm(estimated - true) < 0.05 * np.linalg.norm(true)


def test_retrain_measures_what_scikit_learn_measures(biased_rows):
    train, pool = biased_rows(300), biased_rows(8, 1)

    def soft_gap(features, labels):
        model = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(features.astype(float), labels)
        chances = model.predict_proba(train.features)[:, 1]
        return abs(chances[train.groups == 0].mean() - chances[train.groups == 1].mean())

    plan = methods.retrain(Problem(train, pool, 1), 8)
    after = [
        soft_gap(np.vstack([train.features, pool.features[row]]), np.append(train.labels, pool.labels[row]))
        for row in plan.rows
    ]
    assert plan.appraisal.falls == pytest.approx(soft_gap(*train[:2]) - np.array(after), abs=1e-6)
    assert after == sorted(after)


@pytest.mark.parametrize("privileged", [0, 1, None])
def test_the_gap_closes_whichever_its_sign(problem, biased_rows, privileged):
    problem, fresh = Problem(problem.train, problem.pool, privileged), biased_rows(50_000, 1)
    plan = methods.inf_acq(problem, 900)
    assert abs(gap_before(problem, fresh)) > 0.2
    assert abs(gap_after(problem, plan, fresh)) < 0.04
    assert plan.stop == "closed"
    assert len(set(plan.rows)) == len(plan.rows)


@pytest.mark.parametrize("metric", ["demographic-parity", "equal-opportunity", "equalised-odds"])
def test_the_widest_gap_among_four_groups_narrows(biased_rows, metric):
    train, fresh = biased_rows(4000, groups=4, bias=1.5), biased_rows(50_000, 1, groups=4, bias=1.5)
    problem = Problem(train, train, None, metric)
    assert gap_after(problem, methods.inf_acq(problem, 600), fresh) < 0.35 * gap_before(problem, fresh)


def test_a_large_budget_makes_one_shot_overshoot_and_leaves_inf_acq_as_it_was(problem):
    assert gap_after(problem, methods.one_shot(problem, 1200), problem.train) > 0.1
    assert methods.inf_acq(problem, 3000).rows.tolist() == methods.inf_acq(problem, 900).rows.tolist()


def test_a_short_budget_buys_the_start_of_the_same_list(problem):
    short = methods.inf_acq(problem, 47)
    assert short.stop == "budget"
    assert short.rows.tolist() == methods.inf_acq(problem, 300).rows[:47].tolist()


def test_a_pool_that_can_only_harm_is_left_alone(problem):
    harmful = (problem.train.groups == 1) & (problem.train.labels == 1)
    pool = type(problem.train)(*(column[harmful] for column in problem.train))
    plan = methods.inf_acq(Problem(problem.train, pool, 1), 300)
    assert (len(plan.rows), plan.stop) == (0, "no-row-helps")


def test_the_forecast_for_an_unlabelled_pool_comes_true_when_its_labels_are_bought(problem, biased_rows):
    pool, fresh = biased_rows(6000, 2), biased_rows(50_000, 1)
    blind = Problem(problem.train, without_labels(pool), 1)
    plan = methods.inf_acq(blind, 1500)
    kept = pool.labels[plan.rows] == plan.appraisal.labels
    bought = plan._replace(appraisal=plan.appraisal._replace(chances=1.0 * kept))
    assert kept.mean() == pytest.approx(plan.appraisal.chances.mean(), abs=0.08)
    assert gap_after(blind, bought, fresh) == pytest.approx(gap_after(blind, plan, fresh), abs=0.05)
    assert abs(gap_after(blind, bought, fresh)) < 0.3 * abs(gap_before(blind, fresh))


def test_random_rows_follow_the_seed_and_leave_the_gap(problem):
    first, again, other = (methods.at_random(problem, 150, seed) for seed in (0, 0, 1))
    assert first.rows.tolist() == again.rows.tolist() != other.rows.tolist()
    assert gap_after(problem, first, problem.train) == pytest.approx(gap_before(problem, problem.train), abs=0.04)


def test_random_unlabelled_rows_are_forecast_to_change_nothing(problem, biased_rows):
    blind = Problem(problem.train, without_labels(biased_rows(100, 2)), 1)
    plan = methods.at_random(blind, 150, 0)
    assert (len(plan.rows), plan.stop) == (100, "pool-empty")
    after = blind.refit(plan.rows, plan.appraisal, blind.model)
    assert after.parameters == pytest.approx(blind.model.parameters, abs=1e-4)


def test_deepdiver_supplies_the_rare_kind(problem):
    attributes = (np.arange(3000) < 40).astype(int)[:, None]
    plan = methods.deepdiver(problem, 300, attributes, attributes, threshold=50, seed=0)
    assert (len(plan.rows), plan.stop) == (10, "covered")
    assert plan.rows.max() < 40


def test_retrain_refuses_a_large_table_before_any_fit(biased_rows):
    rows = biased_rows(20_000)
    with pytest.raises(InputError, match=r"20,000 refits.*limit here is 5,000.*one-shot"):
        methods.retrain(Problem(rows, rows, 1), 10)


def test_an_undefined_gap_is_refused(problem):
    alone = problem.train._replace(groups=np.zeros(3000, dtype=int))
    with pytest.raises(InputError, match="gap is undefined"):
        methods.inf_acq(Problem(alone, alone, None), 10)
