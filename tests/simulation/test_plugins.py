from pathlib import Path

import numpy as np
import pytest

import fedfair

SMALL = {"clients": 3, "examples": 150, "rounds": 3, "model": "logistic", "standalone": False, "contributions": False}
PLUGINS = """
import numpy as np
from torch import nn
import fedfair

class Counting(fedfair.Client):
    class Options(fedfair.Settings):
        step: int = 1
    def setup(self):
        self.count, self.seen = np.int64(0), np.zeros(1)
    def prepare(self, model):
        self.count += self.options.step
        self.seen += len(self.data)
    def report(self):
        return {"count": self.count, "seen": self.seen[0]}

class FirstOnly(fedfair.Strategy):
    def select(self, number):
        return [0]
    def decide(self, round_):
        accuracy = self.federation.validate(self.held)
        return fedfair.Decision({0: fedfair.Add(round_.updates[0])}, values=accuracy)

def faulty(fault):
    class Faulty(fedfair.Client):
        def update(self, model):
            return fault(self, model) if (self.id, self.round) == (1, 2) else super().update(model)
    return Faulty

Raising = faulty(lambda self, model: 1 / 0)
NotFinite = faulty(lambda self, model: model * np.nan)
Short = faulty(lambda self, model: model[:5])
Hoarding = faulty(lambda self, model: setattr(self, "net", nn.ReLU()) or model)

class Ruleless(fedfair.Strategy):
    pass

class Broken(fedfair.Strategy):
    def decide(self, round_):
        return fedfair.Decision({0: fedfair.Add(np.ones(2))})

class Miscounting(fedfair.Strategy):
    def decide(self, round_):
        return fedfair.Decision({}, values=[1, 2])

def narrow(shape, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 3))
"""


@pytest.fixture(autouse=True)
def plugin_file(scratch_folder):
    Path("mine.py").write_text(PLUGINS)


def test_a_clients_state_and_options_are_kept_for_it(monkeypatch):
    run = fedfair.run(**SMALL, client="mine.py:Counting", Counting={"step": 5})
    assert run.rounds["count"].tolist() == [5] * 3 + [10] * 3 + [15] * 3
    np.testing.assert_array_equal(run.clients.seen, 3 * run.clients["size"])
    config = (run.path / "config.toml").resolve()
    monkeypatch.chdir(run.path)
    assert fedfair.run(config).clients["count"].tolist() == [15] * 3


@pytest.mark.parametrize("spec", ["mine.py:FirstOnly", "mine:FirstOnly"])
def test_a_strategy_loads_from_a_file_or_a_module(spec, monkeypatch):
    monkeypatch.syspath_prepend(".")
    run = fedfair.run(**SMALL, strategy=spec, partition="uni")
    assert run.rounds.selected.tolist() == [True, False, False] * 3
    assert run.clients.score[0] > run.clients.score[1] == run.clients.score[2]
    assert run.clients.value[0] > run.clients.value[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"client": "mine.py:Raising"}, r"Client 1 failed in round 2: ZeroDivisionError.*mine.py, line \d+"),
        ({"client": "mine.py:NotFinite"}, "Client 1 failed in round 2: its update holds NaN"),
        ({"client": "mine.py:Short"}, r"Client 1 failed in round 2: its update has shape \(5,\)"),
        ({"client": "mine.py:Hoarding"}, "self.net holds a ReLU, which cannot be kept"),
        ({"strategy": "mine.py:Broken"}, "Broken failed in round 1.*not 7850 finite numbers"),
        ({"strategy": "mine.py:Miscounting"}, "Miscounting failed in round 1"),
    ],
)
def test_a_failure_stops_the_run_and_says_who_when_and_why(settings, message):
    with pytest.raises(fedfair.RunError, match=message):
        fedfair.run(**SMALL | settings, out="out")
    assert not Path("out/summary.json").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategy": "mine.py"}, "write mine.py:Name"),
        ({"strategy": "yours.py:Rule"}, "Cannot load the strategy from yours.py"),
        ({"strategy": "mine.py:FirstOnyl"}, "Did you mean 'FirstOnly'"),
        ({"strategy": "mine.py:Counting"}, "subclass of fedfair.Strategy"),
        ({"strategy": "mine.py:Ruleless"}, "decide"),
        ({"client": "mine.py:Counting", "Counting": {"stp": 2}}, "Did you mean 'Counting.step'"),
        ({"model": "mine.py:narrow"}, "to 10 logits"),
    ],
)
def test_a_plugin_that_does_not_fit_is_refused_before_anything_is_written(settings, message):
    with pytest.raises(fedfair.InputError, match=message):
        fedfair.run(**SMALL | settings)
    assert not Path("runs").exists()
