import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fedfair
from fedfair import Round
from fedfair.config.run import RunConfig
from fedfair.federation.round import Federation
from fedfair.strategies.assured import Assured

SIZE = 20_000
SMALL = {"clients": 5, "examples": 1_500, "rounds": 8, "eval_every": 4, "contributions": False}


def scripted(clients, score, rounds=1, size=SIZE, **options):
    """A strategy whose validation score is `score(model)`."""
    names = [str(client) for client in range(clients)]

    def validate(models, rows=None):
        return [float(score(model)) for model in models]

    federation = Federation(RunConfig(rounds=rounds), names, np.zeros(size, np.float32), [(size,)], validate)
    return Assured(federation, Assured.Options(screen=False, **options))


def one_round(strategy, alone, updates, sizes):
    strategy.alone = [np.full(SIZE, level, np.float32) for level in alone]
    rows = np.outer(updates, np.ones(SIZE)).astype(np.float32)
    return strategy.decide(Round(1, np.arange(len(sizes)), rows, np.array(sizes)))


@pytest.mark.parametrize(
    ("equality", "targets"), [(0.5, [0.5625, 0.675, 0.9]), (0, [0.225, 0.45, 0.9]), (1, [0.9, 0.9, 0.9])]
)
def test_one_round_against_numbers_from_the_definition(equality, targets):
    # A model scores its mean. Contributions are 1/4, 1/2 and 1, so the weights are 4·¼ : 2·½ : 2·1 and the shared
    # model is (0.6 + 1.0 + 2·1.0)/4 = 0.9. A target is 0.9·(equality + (1 − equality)·contribution).
    strategy = scripted(3, np.mean, equality=equality, focus=1)
    decision = one_round(strategy, alone=[0.2, 0.4, 0.8], updates=[0.6, 1.0, 1.0], sizes=[4, 2, 2])
    assert decision.values == pytest.approx([0.25, 0.5, 1])
    assert [decision.rewards[client].model.mean() for client in range(3)] == pytest.approx(targets, abs=2e-3)
    needed = (np.array(targets) - [0.2, 0.4, 0.8]) / (0.9 - np.array([0.2, 0.4, 0.8]))
    assert decision.shares == pytest.approx(needed, abs=0.012)


def test_a_small_model_reaches_its_targets_with_a_part_of_one_parameter():
    strategy = scripted(2, np.mean, size=4, equality=0.5, focus=0)
    strategy.alone = [np.full(4, level, np.float32) for level in (0.2, 0.8)]
    decision = strategy.decide(Round(1, np.arange(2), np.ones((2, 4), np.float32), np.ones(2, int)))
    # The target 0.5 + 0.5 / 4 takes two of the shared parameters, and an eighth of a third.
    assert sorted(decision.rewards[0].model) == pytest.approx([0.2, 0.3, 1, 1], abs=1e-5)
    assert list(decision.shares) == [0.75, 1]


def test_where_the_shared_model_is_worse_a_member_keeps_its_own():
    decision = one_round(scripted(3, np.mean), alone=[0.1, 0.7, 0.8], updates=[0.5] * 3, sizes=[1, 1, 1])
    assert [decision.rewards[client].model.mean() for client in (1, 2)] == pytest.approx([0.7, 0.8])
    assert decision.rewards[0].model.mean() == pytest.approx(0.5 * (0.5 + 0.5 / 8), abs=2e-3)


@given(st.integers(0, 10_000), st.integers(1, 6), st.integers(1, 9), st.floats(0, 1))
def test_the_promises_hold_however_wild_the_scores(seed, clients, rounds, equality):
    rng = np.random.default_rng(seed)
    direction = rng.normal(size=40)

    def score(model):
        return np.sin(3 * model @ direction)

    strategy, shares = scripted(clients, score, rounds, 40, equality=equality), np.zeros(clients)
    for number in range(1, rounds + 1):
        strategy.alone = list(rng.normal(size=(clients, 40)).astype(np.float32))
        updates = rng.normal(size=(clients, 40)).astype(np.float32)
        decision = strategy.decide(Round(number, np.arange(clients), updates, rng.integers(1, 9, clients)))
        assert (decision.shares >= shares).all()
        shares = decision.shares
    final = np.array([score(decision.rewards[client].model) for client in range(clients)])
    own = np.array([score(model) for model in strategy.alone])
    assert (final >= own).all()
    assert final[np.argmax(decision.values)] >= max(final.max(), score(strategy.model))


@pytest.mark.slow
def test_its_standalone_models_share_no_state_with_the_others():
    settings = SMALL | {"momentum": 0.5, "lr": 0.05, "score_on": "validation"}
    run = fedfair.run(strategy="assured", **settings)
    assert run.rounds.validation_standalone.dropna().tolist() == run.clients.standalone.tolist()


@pytest.mark.slow
def test_gains_come_during_training_and_the_top_model_keeps_up_with_fedavg():
    ours, theirs = fedfair.compare(strategy="assured,fedavg", partition="skew", seeds=1, rounds=10, tune=False).runs
    assert ours.summary["max"] > theirs.summary["max"] - 0.02
    assert ours.summary["online"]["mean"] > theirs.summary["online"]["mean"] - 0.05


@pytest.mark.slow
def test_under_class_imbalance_everyone_gains_in_order():
    summary = fedfair.run(strategy="assured", partition="cla", **SMALL | {"examples": 3_000, "rounds": 15}).summary
    assert summary["min_gain"] >= 0
    assert summary["spearman"] == pytest.approx(1)
    assert summary["mean_gain"] > 0.15


@pytest.mark.parametrize("seed", [0, 1])
def test_a_free_rider_and_a_label_flipper_end_below_every_honest_client(seed):
    run = fedfair.run(strategy="assured", partition="uni", mix="free-rider,label-flipper", seed=seed, **SMALL)
    last = run.rounds[run.rounds["round"] == 8].reset_index()
    for column in (run.clients["score"], run.clients["share"], last["share"]):
        assert column[:2].max() < column[2:].min()
    assert run.clients["score"][0] < 0.2


def test_a_member_that_never_had_an_example_earns_nothing():
    strategy = scripted(2, np.mean, equality=1)
    assert list(one_round(strategy, alone=[0, 0.5], updates=[0, 0.9], sizes=[0, 5]).shares) == [0, 1]
