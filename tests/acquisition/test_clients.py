import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fedfair
from fedfair import InputError, plugins
from fedfair.flower.grid import LocalGrid


@pytest.fixture(scope="module")
def hiring(tmp_path_factory):
    """Four towns that favour men. Wem has no women, and Ash has four."""
    random, count = np.random.default_rng(0), 8000
    town = random.choice(["Ely", "Rye", "Wem", "Ash"], count, p=[0.4, 0.4, 0.1, 0.1])
    male = (random.random(count) < 0.6) | np.isin(town, ["Wem", "Ash"])
    male[np.flatnonzero(town == "Ash")[:4]] = False
    skill = random.normal(size=count).round(3)
    hired = 1 * (random.random(count) < expit(1.2 * skill + 0.7 * male - 0.4))
    path = tmp_path_factory.mktemp("hiring") / "hiring.csv"
    table = pd.DataFrame({"town": town, "sex": np.where(male, "m", "f"), "skill": skill, "hired": hired})
    table.to_csv(path, index=False)
    return path


@pytest.fixture
def run(hiring, monkeypatch):
    monkeypatch.setattr("fedfair.reports.html.write_run_report", lambda run: None)  # most of a short run's time

    def play(**settings):
        table = {"dataset": hiring, "label": "hired", "sensitive": "sex", "privileged": "m"}
        quick = {"rounds": 20, "batch_size": 128, "lr": 0.4, "eval_every": 0, "standalone": False, "workers": 1}
        usual = {"client": "inf-acq", "strategy": "fedavg", "partition": "uni", "clients": 4, "budget": 0.15}
        return fedfair.run(**table | quick | usual | settings)

    return play


@pytest.mark.slow
def test_inf_acq_closes_the_gap_and_random_rows_do_not(run):
    honest, random, chosen = (run(client=client, pool_share=0.4) for client in ("honest", "random-acq", "inf-acq"))
    assert honest.summary["gap"] < -0.15
    assert random.summary["gap"] < -0.15
    assert abs(chosen.summary["gap"]) < 0.06
    assert chosen.summary["mean"] > honest.summary["mean"] - 0.02
    allowed = (0.15 * honest.clients["size"] + 1e-9).astype(int)
    assert (random.clients["acquired"] == allowed).all()
    assert (chosen.clients["acquired"] <= allowed).all()
    assert (chosen.rounds.groupby("client")["acquired"].diff().dropna() >= 0).all()


def test_a_large_budget_is_left_unspent_and_does_not_swing_the_gap(run):
    result = run(budget=0.6, rounds=40)
    assert abs(result.summary["gap"]) < 0.06
    assert result.clients["acquired"].sum() < 0.3 * result.clients["size"].sum()


@pytest.mark.parametrize(
    "strategy",
    [
        pytest.param(name, marks=[] if name in ("cgsv", "sync", "standalone", "central") else pytest.mark.slow)
        for name in plugins.installed("strategy")
        if name != "once"
    ],
)
def test_it_narrows_the_gap_under_every_strategy(run, strategy):
    job = {"strategy": strategy} | ({"model": "mlp"} if strategy in ("aequa", "fedrac", "fedsac") else {})
    idle = run(**job, client="honest", pool_share=0.4).summary["gap"]
    assert abs(run(**job).summary["gap"]) < 0.6 * abs(idle)


def test_a_strategy_without_rounds_refuses_clients_that_acquire(run):
    with pytest.raises(fedfair.InputError, match="no acquiring clients"):
        run(strategy="once")


@pytest.mark.slow
def test_it_narrows_the_gap_of_a_neural_model(run):
    idle, acquiring = (run(model="mlp", budget=budget).summary["gap"] for budget in (0, 0.15))
    assert abs(acquiring) < 0.4 * abs(idle)


def test_a_site_that_cannot_measure_the_gap_keeps_its_budget_and_still_trains(run):
    result = run(partition="column:town", clients=None)
    clients = result.clients.set_index("client")
    assert clients.loc[["Wem", "Ash"], "acquired"].tolist() == [0, 0]
    assert clients["local_gap"].isna().to_dict() == {"Ash": True, "Ely": False, "Rye": False, "Wem": True}
    assert "acquired nothing: Ash, Wem." in " ".join(result.summary["notes"])
    assert (clients.loc[["Ely", "Rye"], "acquired"] > 0).all()
    assert result.rounds["selected"].all()
    assert abs(result.summary["gap"]) < 0.1


def test_only_an_update_and_a_few_totals_leave_a_client(run, monkeypatch):
    replies, deliver = [], LocalGrid.send_and_receive

    def overhear(*arguments, **keywords):
        heard = list(deliver(*arguments, **keywords))
        replies.extend(dict(reply.content) for reply in heard)  # the server empties a reply as it reads it
        return heard

    monkeypatch.setattr(LocalGrid, "send_and_receive", overhear)
    assert run(rounds=6).clients["acquired"].sum() > 0
    sent = {
        (name, key, getattr(value, "shape", np.shape(value)))
        for reply in replies
        for name, record in reply.items()
        for key, value in record.items()
    }
    parameters = 2 * (4 + 2 + 1 + 1)
    assert {each for each in sent if math.prod(each[2]) > 1} == {("model", "vector", (parameters,))}
    assert {key for name, key, _ in sent if name.startswith("report")} == {"acquired", "in_use", "local_gap"}


def test_the_result_does_not_depend_on_the_number_of_workers(run):
    one, two = (run(rounds=6, model="mlp", workers=workers) for workers in (1, 2))
    pd.testing.assert_frame_equal(one.rounds, two.rounds)


def test_in_a_stream_the_budget_is_a_share_of_a_slice(run):
    result = run(stream={"slices": 10}, rounds=9)
    assert 0 < result.clients["acquired"].max() <= 0.15 * (result.clients["size"].max() / 10 + 1)


def test_data_without_groups_is_refused(run):
    with pytest.raises(InputError, match="mnist-sample has none"):
        fedfair.run(client="inf-acq")
    with pytest.raises(InputError, match="name its --sensitive column"):
        run(sensitive=None, privileged=None)


@pytest.mark.parametrize("client", ["inf-acq", "random-acq"])
def test_a_run_without_pools_is_refused(run, client):
    with pytest.raises(InputError, match="pool_share is 0"):
        run(client=client, pool_share=0)
