"""A comparison that further processes help with gives what it gives without them."""

import threading
from pathlib import Path

import psutil
import pytest

import fedfair

JOB = {"dataset": "made-up-loans", "clients": 3, "rounds": 3, "seeds": 2, "workers": 2, "device": "cpu"}
FAILING = """
import os
import fedfair

class Failing(fedfair.Client):
    def update(self, model):
        open(f"pid-{os.getpid()}", "w").close()
        if self.config.seed == 1:
            raise ValueError("no power")
        return super().update(model)
"""


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    for name, value in (("_TRIAL_SECONDS", 0), ("_WORTH_SECONDS", 0), ("_IDLE", -9)):
        monkeypatch.setattr(f"fedfair.simulation.helpers.{name}", value)


@pytest.mark.figures
@pytest.mark.slow
@pytest.mark.figures
def test_helpers_change_no_result_and_every_round_is_told_on_the_callers_thread(contents):
    events, helped = [], set()

    def on_round(event):
        events.append((threading.current_thread(), event.rounds_done, event.rounds_total))
        helped.update(psutil.Process().children())

    together = fedfair.compare(**JOB, strategy="cgsv", on_round=on_round)
    alone = fedfair.compare(**JOB | {"workers": 1}, strategy="cgsv")
    assert helped
    assert events == [(threading.current_thread(), done, 12) for done in range(1, 13)]
    ours, theirs = contents(together.path), contents(alone.path)
    assert {path.name for path in ours if ours[path] != theirs[path]} <= {
        "config.toml",
        "report.html",
        "standalone.npz",
    }


@pytest.mark.slow
def test_a_failure_in_one_of_the_helpers_is_told_as_without_them():
    Path("failing.py").write_text(FAILING)
    with pytest.raises(fedfair.RunError, match=r"1 of the runs failed, and 1 are finished.*no power"):
        fedfair.compare(**JOB, strategy="fedavg", client="failing.py:Failing")
    assert len(list(Path().glob("pid-*"))) == 2


def test_helpers_end_with_an_interrupted_comparison():
    before, helped = set(psutil.Process().children()), set()

    def on_round(event):
        helped.update(set(psutil.Process().children()) - before)
        if helped:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fedfair.compare(**JOB, strategy="fedavg", on_round=on_round, out="study")
    assert not any(each.is_running() for each in helped)
    assert len(fedfair.compare(out="study", resume=True, workers=1).runs) == 2
