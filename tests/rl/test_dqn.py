import numpy as np
import pytest

import fedfair
from fedfair.rl.environments import ENVIRONMENTS
from fedfair.rl.episodes import episode_returns
from fedfair.rl.replay import Replay

gymnasium = pytest.importorskip("gymnasium", reason="needs the extra rl")
QUICK = {"clients": 2, "rounds": 2, "standalone": False, "eval_every": 0, "tune": False, "batch_size": 8}
SHORT = {"steps": 40, "warm_up": 40, "episodes": 2, "longest": 30, "train_every": 20}


def test_a_drawn_step_never_looks_past_its_episode():
    # Two episodes: frames 1–4, which ends; and frames 5–6, which is still going.
    kind = [("frame", "f4"), ("age", "i4"), ("action", "i2"), ("reward", "f4"), ("ended", "?")]
    steps = [(1, 0, 0, 0, 0), (2, 1, 7, 1, 0), (3, 2, 8, 2, 0), (4, 3, 9, 4, 1), (5, 0, 0, 0, 0), (6, 1, 3, 8, 0)]
    drawn = Replay(np.array(steps, kind), 10, 0, stack=2).draw(100, 2, 0.5, np.random.default_rng(0))
    found = np.column_stack([drawn.states, drawn.actions, drawn.rewards, drawn.later_states, drawn.weights])
    assert np.unique(found, axis=0).tolist() == [
        [0, 1, 7, 1 + 2 / 2, 2, 3, 0.25],
        [0, 5, 3, 8, 5, 6, 0.5],
        [1, 2, 8, 2 + 4 / 2, 3, 4, 0],
        [2, 3, 9, 4, 3, 4, 0],
    ]


def test_a_return_is_what_a_plain_loop_over_the_game_gives():
    def policy(states):
        return (np.atleast_2d(states)[:, 2] > 0).astype(int)

    game = gymnasium.make("CartPole-v1")
    (state, _), total, over = game.reset(seed=5), 0, False
    while not over:
        state, reward, over, _, _ = game.step(policy(state)[0])
        total += reward
    assert episode_returns(ENVIRONMENTS["cartpole"], policy, np.array([5]), 500).tolist() == [total]


@pytest.mark.parametrize("strategy", ["cgsv", "sync", "qffl", "assured", "central"])
def test_clients_of_differing_quality_play_under_any_strategy_whatever_the_workers(strategy):
    job = {"dataset": "cartpole", "strategy": strategy, "noise": {"labels": 0.5, "features": 0.5}, **QUICK}
    rl = SHORT | {"epsilon": [0.1, 0.9], "replay": [30, 100]}
    one, two = (fedfair.run(**job, rl=rl, workers=workers) for workers in (1, 2))
    assert one.summary["metric"] == "return"
    assert (one.path / "models/client-1.pt").read_bytes() == (two.path / "models/client-1.pt").read_bytes()


def test_what_needs_rows_is_refused():
    with pytest.raises(fedfair.InputError, match="has no rows to deal by cla"):
        fedfair.run(dataset="cartpole", partition="cla")


@pytest.mark.slow
def test_cartpole_is_learned():
    # Random play lasts about 22 steps.
    assert fedfair.run(dataset="cartpole", strategy="fedavg", standalone=False).rounds.score.max() > 200


@pytest.mark.slow
@pytest.mark.parametrize("game", ["breakout", "pong", "space-invaders"])
def test_the_atari_games_run(game):
    run = fedfair.run(dataset=game, strategy="sync", rl=SHORT, **QUICK)
    assert run.clients.value.sum() == pytest.approx(1)
    assert run.clients.score.notna().all()
