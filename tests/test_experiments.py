"""The measuring scripts run, and print what the docs quote. No time is judged here."""

import re

import pytest

from fedfair.experiments import acquisition, benchmark, features

pytestmark = pytest.mark.slow


def test_the_benchmark(capsys, monkeypatch):
    monkeypatch.setattr(benchmark, "find_spec", lambda _: None)  # the peers that start Ray belong to test_runtimes
    benchmark.main(["logistic", "exact"], rounds=1, repeats=1)
    printed = capsys.readouterr().out
    for words in ("| fedfair, fedavg |", "| Plain loop |", "Exact values"):
        assert words in printed


def test_the_tour_of_features(capsys):
    features.main(["acquire inf-acq"])
    [row] = [line for line in capsys.readouterr().out.splitlines() if "acquire inf-acq" in line]
    gigabytes = [float(figure) for figure in re.findall(r"([\d.]+) GB", row)]
    assert len(gigabytes) == 2
    assert 0.05 < gigabytes[0] <= gigabytes[1] < 4  # Python with pandas, on a table and on ten times its rows


def test_the_figures_of_acquisition(monkeypatch, real_data):
    monkeypatch.setenv("FEDFAIR_DATA", str(real_data("german")))
    monkeypatch.setattr(acquisition, "BUDGETS", {"german": 0.05})
    [influence] = acquisition.influence()
    assert float(influence["Spearman"]) > 0.99
    rows = {row["method"]: row for row in acquisition.tables() if row["budget"] == "5%"}
    assert len({row["before"] for row in rows.values()}) == 1
    assert float(rows["inf-acq"]["removed"][:-1]) > 30 > abs(float(rows["random"]["removed"][:-1]))
