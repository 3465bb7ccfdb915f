"""Failures, interruptions and resuming."""

import errno
import gc
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path
from time import monotonic, sleep

import numpy as np
import pytest

import fedfair
from fedfair import plugins

SMALL = {"clients": 4, "examples": 200, "rounds": 5, "model": "logistic", "checkpoint_every": 1e-9, "eval_every": 2}


def stopped(at, out="out", job=fedfair.run, **settings):
    def stop(event):
        if event.rounds_done == at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        job(**SMALL | settings, out=out, on_round=stop)
    return caught.value


@pytest.mark.parametrize("name", sorted(plugins.installed("strategy").keys() - {"once"}))  # which has one round
def test_every_strategy_copes_with_drop_outs_and_resumes_exactly(name, contents):
    job = {
        "strategy": name,
        "drop_out": 0.4,
        "momentum": 0.5,
        "standalone": False,
        "score_on": "validation",
    } | ({"model": "mlp", "mlp": {"hidden": [8]}} if name in ("aequa", "fedrac", "fedsac") else {})
    whole, played = fedfair.run(**SMALL | job), []
    stopped(4, **job)
    fedfair.run(out="out", resume=True, on_round=played.append)
    assert [(event.round, event.rounds_done) for event in played] == [(4, 4), (5, 5)]
    assert contents("out") == contents(whole.path)
    assert whole.rounds.selected.all() == (name == "standalone")  # alone, nobody drops out


@pytest.mark.parametrize("at", [3, 8, 13])
def test_the_baseline_and_the_repeats_without_a_member_resume_too(at, contents):
    whole, played = fedfair.run(**SMALL, leave="1"), []
    assert stopped(at, leave="1").__notes__ == ["To go on: fedfair run --out out --resume"]
    fedfair.run(out="out", resume=True, on_round=played.append)
    assert len(played) == 16 - at
    assert contents("out") == contents(whole.path)


@pytest.mark.parametrize("damage", [lambda b: b[:-200], lambda b: b"", lambda b: b[:999] + b"?" * 99 + b[1098:]])
def test_a_damaged_checkpoint_is_named_and_nothing_is_touched(damage, contents):
    stopped(8)
    Path("out/checkpoint.npz").write_bytes(damage(Path("out/checkpoint.npz").read_bytes()))
    before = contents("out")
    with pytest.raises(fedfair.InputError, match=r"checkpoint\.npz .* is damaged"):
        fedfair.run(out="out", resume=True)
    assert contents("out") == before


@pytest.mark.parametrize("job", [fedfair.run, fedfair.compare])
def test_changed_data_or_settings_are_refused_on_resume(job, contents):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(300, 3)), rng.integers(3, 5, 300)
    np.savez("own.npz", x_train=x, y_train=y)
    stopped(8, job=job, dataset="own.npz")
    before = contents("out")
    with pytest.raises(fedfair.InputError, match=r"begun with lr = .*, not 0\.5"):
        job(out="out", resume=True, lr=0.5)
    np.savez("own.npz", x_train=x**2, y_train=y)
    with pytest.raises(fedfair.InputError, match="The data or the model has changed"):
        job(out="out", resume=True)
    assert contents("out") == before


def test_a_second_run_cannot_have_the_folder():
    def intrude(event):
        with pytest.raises(fedfair.InputError, match="Another run is using out"):
            fedfair.run(out="out", resume=True)
        with pytest.raises(fedfair.InputError, match="still going or was stopped"):
            fedfair.run(out="out")

    assert fedfair.run(**SMALL | {"rounds": 1}, out="out", on_round=intrude).summary["mean"] > 0


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs the device that is always full")
@pytest.mark.parametrize("name", ["checkpoint.npz", "rounds.csv"])
def test_a_full_disk_is_named_and_loses_nothing(command, name, contents):
    stopped(8)
    Path(f"out/.{name}.partial").symlink_to("/dev/full")
    status, _, error = command("run --out out --resume")
    assert status == 1
    assert f"Cannot write out/{name}: {os.strerror(errno.ENOSPC)}. To go on: fedfair run --out out --resume" in error
    assert command("run --out out --resume")[0] == 0
    assert contents("out") == contents(fedfair.run(**SMALL).path)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(("fault", "cause"), [("hangs", "no reply within 1 s"), ("exits", "SystemExit")])
def test_a_client_that_hangs_or_exits_is_named_and_the_mended_run_resumes(fault, cause, workers, monkeypatch):
    monkeypatch.setattr("fedfair.training.machine._GRACE_SECONDS", 0.1)
    mended = threading.Event()

    class Faulty(fedfair.Client):
        def prepare(self, model):
            if (self.id, self.round) == (2, 3) and not mended.is_set():
                model[:] = np.nan  # its own copy
                _ = mended.wait() if fault == "hangs" else sys.exit()

    job = SMALL | {"client": Faulty, "strategy": "fedavg", "standalone": False, "timeout": 1, "workers": workers}
    try:
        with pytest.raises(fedfair.RunError, match=f"Client 2 failed in round 3: {cause}"):
            fedfair.run(**job, out="out")
        skipped = fedfair.run(**job, on_failure="skip")
    finally:
        mended.set()
    assert "The round went on without it" in skipped.summary["notes"][0]
    assert not skipped.rounds.selected[2 * 4 + 2]
    job["timeout"] = 60
    assert fedfair.run(**job, out="out", resume=True).clients.equals(fedfair.run(**job).clients)


@pytest.mark.slow
def test_a_failed_cell_loses_no_other_and_is_run_again_on_resume():
    broken = True

    class Flaky(fedfair.Strategy):
        def decide(self, round_):
            return fedfair.Decision({}, values=1 / (not broken))

    job = SMALL | {"strategy": [Flaky, "fedavg"], "seeds": 2, "out": "out"}
    with pytest.raises(fedfair.RunError, match=r"2 of the runs failed, and 2 are finished.*ZeroDivisionError"):
        fedfair.compare(**job)
    assert fedfair.load("out").table.strategy.tolist() == ["fedavg"] * 2
    assert "Flaky-pow-seed1 is missing" in Path("out/report.html").read_text()
    broken = False
    assert (len(fedfair.compare(**job, resume=True).runs), fedfair.load("out").failed) == (4, {})


@pytest.mark.slow
def test_memory_is_flat_over_a_thousand_rounds():
    used = {}

    def measure(event):
        used[event.round] = tracemalloc.get_traced_memory()[0] if event.round in (100, 1_000) else 0

    gc.disable()  # arrays that wait for the collector count as growth too
    tracemalloc.start()
    try:
        fedfair.run(clients=2, examples=20, rounds=1_000, momentum=0.5, standalone=False, on_round=measure)
    finally:
        tracemalloc.stop()
        gc.enable()
    assert used[1_000] - used[100] < 3e6  # a model is 0.2 MB, and a worker may still hold a few


COMMAND = [sys.executable, "-m", "fedfair", "run", "--strategy", "sync", "--clients", "6", "--examples", "300"]
COMMAND += ["--rounds", "40", "--set", "momentum=0.5", "--set", "checkpoint_every=1e-9", "--resume", "--out"]


def await_change(process, pattern):
    """Wait until the run in out/ writes a file like `pattern`."""

    def stamps():
        entries = os.scandir("out") if Path("out").exists() else ()
        return {entry.inode() for entry in entries if Path(entry.name).match(pattern)}

    before, deadline = stamps(), monotonic() + 120
    while stamps() <= before:
        assert process.poll() is None
        assert monotonic() < deadline
        sleep(0.0005)


@pytest.mark.slow
def test_killed_at_twenty_random_moments_a_run_ends_as_if_never_stopped(contents):
    subprocess.run([*COMMAND, "whole"], check=True, capture_output=True)
    rng, torn = np.random.default_rng(0), 0
    for kill in range(20):
        for partial in Path().glob("out/.*.partial") if kill % 2 else ():
            partial.unlink()
        with subprocess.Popen([*COMMAND, "out"], stderr=subprocess.DEVNULL) as process:
            # Odd kills come while a checkpoint is being written; the last, while the results are.
            await_change(process, "report.html" if kill == 19 else "*.partial" if kill % 2 else "checkpoint*.npz")
            sleep(0 if kill % 2 else rng.uniform(0, 0.04))
            process.kill()
        torn += any(Path().glob("out/.*.partial"))
    subprocess.run([*COMMAND, "out"], check=True, capture_output=True)
    assert torn
    assert contents("out") == contents("whole")


@pytest.mark.slow
def test_ctrl_c_prints_the_command_that_resumes():
    def listen():  # a shell makes its background jobs ignore the signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([*COMMAND, "out"], stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        await_change(process, "checkpoint*.npz")
        process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=60)[1]
    assert (process.returncode, printed.strip()) == (130, "Stopped. To go on: fedfair run --out out --resume")
