"""The valuation that cgsv and sync let a user swap, and their screen against noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fedfair import InputError
from fedfair.strategies.cgsv import CGSV
from fedfair.strategies.sync import Sync

BOTH = pytest.mark.parametrize("kind", [CGSV, Sync])


def saturating(model):
    return min(model[0], 1.5)


@BOTH
@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({"valuation": "cosine"}, [0.5**0.5] * 2),
        ({"valuation": "pasf"}, [0.5, 0.5]),
        ({"valuation": "dot"}, [0.25, 0.25]),
        ({"valuation": "loo"}, [1 - 0.5**0.5] * 2),
        ({"valuation": "accuracy"}, [0.75, -0.25]),  # alone they score 1 and 0; together ½
        ({"valuation": "accuracy", "sampler": "loo"}, [0.5, -0.5]),
        ({"valuation": "accuracy", "skip": 0.5}, [0, 0]),
    ],
)
def test_each_valuation_by_hand(tiny, decide, kind, options, values):
    assert_allclose(decide(tiny(kind, 2, 2, score=saturating, **options), 1, np.eye(2)).values, values, atol=1e-6)


@BOTH
def test_the_accuracy_game_starts_from_the_servers_model(tiny, decide, kind):
    strategy = tiny(kind, 2, 2, score=saturating, valuation="accuracy")
    decide(strategy, 1, [[1, 0], [1, 0]])
    # From (1, 0), the first alone gains only ½ before the score saturates, and so do both together.
    assert_allclose(decide(strategy, 2, np.eye(2)).values, [0.5, 0], atol=1e-6)


def test_cgsv_lifts_small_values_off_its_floor(tiny, decide):
    strategy = tiny(CGSV, 2, 2, score=lambda model: model[0] / 1_000, valuation="accuracy", skip=0)
    importance = decide(strategy, 1, np.eye(2)).columns["importance"]
    assert_allclose(importance, np.array([0.05 * 0.75, 0.001]) / 0.0385)


@BOTH
def test_a_valuation_that_cannot_serve_is_refused_at_once(tiny, kind):
    with pytest.raises(InputError, match="belongs to the valuation accuracy"):
        tiny(kind, 2, 2, sampler="pasf")
    with pytest.raises(InputError, match="at most 20 clients"):
        tiny(kind, 21, 2, valuation="accuracy", sampler="exact")


def related(seed, clients=4, size=2_000):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(clients, size)) + rng.normal(size=size)


def given(decision):
    return [next(iter(vars(reward).values())) for reward in decision.rewards.values()]


@BOTH
def test_the_screen_changes_nothing_for_honest_clients(tiny, decide, kind):
    screened, plain = (decide(tiny(kind, 4, 2_000, screen=screen), 1, related(0)) for screen in (True, False))
    assert_array_equal(screened.values, plain.values)
    assert_array_equal(given(screened), given(plain))


@BOTH
@pytest.mark.parametrize(("low", "high"), [(0, 0), (-1e-20, 1e-20), (-1, 1), (-1e30, 1e30), (0, 1), (1, 1)])
def test_noise_counts_as_nothing_whatever_its_size_or_its_claim(tiny, decide, kind, low, high):
    honest, noise = related(0, 3) + 0.5, np.random.default_rng(1).uniform(low, high, 2_000)
    strategy = tiny(kind, 4, 2_000)
    decision = decide(strategy, 1, [*honest, noise], sizes=[1, 1, 1, 1_000])
    absent = decide(tiny(kind, 4, 2_000, screen=False), 1, [*honest, 0 * noise], sizes=[1, 1, 1, 0])
    assert_allclose(decision.values, absent.values, atol=1e-12)
    assert decision.values[3] == pytest.approx(0, abs=1e-12)
    assert_array_equal(given(decision), given(absent))
    assert [note[:20] for note in strategy.notes] == ["In round 1, client 3"]


@BOTH
def test_without_the_screen_a_claim_buys_value(tiny, decide, kind):
    updates = [*related(0, 3), np.random.default_rng(1).normal(size=2_000)]
    assert decide(tiny(kind, 4, 2_000, screen=False), 1, updates, sizes=[1, 1, 1, 10]).values.argmax() == 3


def test_a_client_counts_from_its_first_real_update_and_is_not_blamed_for_having_no_data(tiny, decide):
    strategy = tiny(Sync, 4, 2_000)
    decide(strategy, 1, related(0) * [[1], [1], [1], [0]], sizes=[1, 1, 1, 0])
    assert decide(strategy, 2, related(1)).values == pytest.approx([0.25] * 4, abs=0.02)
    assert strategy.notes == []


def test_the_screen_stands_aside_where_most_clients_fail_it(tiny, decide):
    strategy, updates = tiny(Sync, 5, 2_000), [*related(0, 2), *np.random.default_rng(1).normal(size=(3, 2_000))]
    assert decide(strategy, 1, updates).values.min() > 0.1
    assert strategy.notes == []
