"""The measuring scripts run, and print what the docs quote. No time is judged here."""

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
    assert capsys.readouterr().out.count(" GB") == 2


def test_the_figures_of_acquisition(capsys, monkeypatch, real_data):
    monkeypatch.setenv("FEDFAIR_DATA", str(real_data("german")))
    monkeypatch.setattr(acquisition, "BUDGETS", {"german": 0.05})
    acquisition.main(["influence", "tables"])
    assert capsys.readouterr().out.count("german") == 7
