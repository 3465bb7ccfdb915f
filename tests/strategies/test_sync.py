import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.multivariate import test_mvmean as hotelling

from fedfair import shapley_values
from fedfair.strategies.sync import Sync

# The last client pulls against the others, so its value is far below theirs.
UNEQUAL = [[1, 0.1], [1, 0], [1, -0.1], [1, 0.5], [-1, 0]]


@pytest.mark.parametrize(("renormalise", "weight"), [(True, [1, 1]), (False, [0.75, 0.25])])
def test_both_stages_by_hand(tiny, decide, renormalise, weight):
    strategy = tiny(Sync, 2, 2, rounds=2, valuation="dot", normalise=False, renormalise=renormalise, beta=5)
    updates = np.array([[4, 0], [0, 8]])
    first = decide(strategy, 1, updates, sizes=[30, 10])
    assert_allclose(first.values, [9, 4])  # ⟨pᵢΔᵢ, (3, 2)⟩
    assert_allclose([first.rewards[c].model for c in (0, 1)], [[3, 2], [3, 2]])
    assert strategy.facts == {"stop_round": 1, "stopped_by_cap": True, "beta": 5}

    [drawn] = strategy.select(2)
    second = decide(strategy, 2, updates, sizes=[30, 10])
    assert_allclose(second.columns["rho"], [1 / (1 + np.exp(-1)), 1 / (1 + np.exp(1))])
    [(rewarded, reward)] = second.rewards.items()
    assert list(strategy.select(3)) == [rewarded]
    assert_allclose(reward.model, [3, 2] + weight[drawn] * updates[drawn])


def test_valuation_stops_at_the_first_round_that_hotelling_accepts(tiny, decide):
    strategy, rng, rows = tiny(Sync, 4, 20, rounds=400, window=15, guard=False), np.random.default_rng(0), []
    while strategy.valuing:
        rows.append(decide(strategy, len(rows) + 1, rng.normal(1, 1, size=(4, 20))).values)
    watched = np.array(rows)[:, strategy.watched]
    p = [hotelling(watched[:t], watched[: t - 15].mean(axis=0)).pvalue for t in range(16, len(rows) + 1)]
    assert watched.shape[1] == 3
    assert p[-1] > 0.7 >= max(p[:-1], default=0)
    assert (strategy.facts["stop_round"], strategy.facts["stopped_by_cap"]) == (len(rows), False)
    assert_allclose(strategy.psi, np.mean(rows, axis=0))


def draws(strategy, decide, rounds=1_500):
    decide(strategy, 1, UNEQUAL)
    decisions = [decide(strategy, number, UNEQUAL) for number in range(2, rounds + 2)]
    counts = np.bincount([client for decision in decisions for client in decision.rewards], minlength=5)
    return counts / rounds, decisions[0].columns["rho"]


def test_every_client_keeps_a_real_chance(tiny, decide):
    seen, rho = draws(tiny(Sync, 5, 2, rounds=2), decide)
    assert rho.min() / rho.max() == pytest.approx(0.1)
    # Two draws without replacement: first, or second after some other client j.
    expected = [p + sum(q * p / (1 - q) for j, q in enumerate(rho) if j != i) for i, p in enumerate(rho)]
    assert seen == pytest.approx(expected, abs=0.04)
    assert seen.min() > 0.03


def test_a_tiny_fixed_beta_starves_a_client_but_still_draws(tiny, decide):
    seen, _ = draws(tiny(Sync, 5, 2, rounds=2, beta=1e-9), decide, rounds=20)
    assert seen.sum() == 2
    assert seen[-1] == 0


@pytest.mark.parametrize("valuation", ["exact", "dot"])
def test_size_alone_buys_no_value(tiny, decide, valuation):
    rng = np.random.default_rng(0)
    updates = np.vstack([rng.normal(1, 0.5, size=(4, 100)), 1e4 * rng.normal(size=100)])
    assert decide(tiny(Sync, 5, 100, valuation=valuation), 1, updates).values.argmin() == 4
    assert decide(tiny(Sync, 5, 100, valuation=valuation, normalise=False), 1, updates).values.argmax() == 4


def valued(strategy, decide, drift):
    """The p-values up to the stop, where the first clients' updates shrink at the rate `drift`."""
    rng, found = np.random.default_rng(strategy.federation.config.seed), []
    while strategy.valuing:
        updates = rng.normal(1, 0.3, size=(strategy.clients, 50))
        updates[:3] -= drift * len(found)
        found.append(decide(strategy, len(found) + 1, updates).columns["p_value"])
    return found


@pytest.mark.parametrize("rounds", [12, 30, 200])
def test_the_test_ends_steady_values_at_any_run_length(tiny, decide, rounds):
    strategies = [tiny(Sync, 10, 50, rounds=rounds, seed=seed) for seed in range(10)]
    lasts = [valued(strategy, decide, 0)[-1] for strategy in strategies]
    assert [not each.facts["stopped_by_cap"] for each in strategies] == [p > 0.7 for p in lasts]
    assert sum(p > 0.7 for p in lasts) >= (8 if rounds > 12 else 5)


def test_drifting_values_are_valued_for_longer(tiny, decide):
    steady, drifting = (
        np.mean([len(valued(tiny(Sync, 10, 50, rounds=60, seed=seed), decide, drift)) for seed in range(5)])
        for drift in (0, 0.03)
    )
    assert drifting > steady + 3


def test_a_test_without_power_does_not_fire(tiny, decide):
    job = {"rounds": 30, "window": 2, "tested": 9}
    assert len(valued(tiny(Sync, 10, 50, guard=False, **job), decide, 0.1)) == 10
    assert np.isnan(valued(guarded := tiny(Sync, 10, 50, **job), decide, 0.1)).all()
    assert guarded.facts["stopped_by_cap"]


def test_the_authors_rough_values_are_unbiased():
    updates = np.random.default_rng(0).normal(0.5, 1, size=(5, 8))
    rough = [shapley_values(updates, method="rough", seed=seed).values for seed in range(1_000)]
    assert_allclose(np.mean(rough, axis=0), shapley_values(updates).values, atol=0.005)
