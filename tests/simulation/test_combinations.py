"""Features combined at random, and what must hold for every combination."""

from contextlib import suppress

import numpy as np
import pytest

import fedfair
from fedfair import plugins


class Loner(fedfair.Strategy):
    def decide(self, round_):
        return fedfair.Decision(dict(zip(round_.clients, map(fedfair.Add, round_.updates), strict=True)))


class Flaky(fedfair.Client):
    """Its upload is NaN in a third of the rounds, after training has changed its state."""

    def update(self, model):
        return super().update(model) * (np.nan if (self.round + self.id) % 3 == 0 else 1)


def random_job(seed):
    rng = np.random.default_rng(seed)
    job = {"dataset": "made-up-loans", "rounds": 4, "seed": seed, "on_failure": "skip", "checkpoint_every": 1e-9}
    job |= {"drop_out": rng.choice([0, 0.3, 0.8]).item(), "momentum": rng.choice([0, 0.5]).item(), "eval_every": 2}
    if rng.random() < 0.25:
        job |= {"partition": "column:housing", "drop": "site", "folds": 2, "leave": "rents", "batch_size": 256}
    else:
        job |= {"clients": 4, "examples": 240, "leave": str(rng.choice(["0", "3", "1,2"]))}
        job |= {"stream": {"slices": 5}} if rng.random() < 0.4 else {}
    kinds = ["honest", Flaky, "free-rider", "label-flipper", "rescaler", "random-acq"]
    return job | {"mix": [kinds[place] for place in rng.integers(len(kinds), size=rng.integers(3))]}, rng


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_where_nobody_collaborates_nobody_gains_and_leaving_changes_nothing(seed):
    job, _ = random_job(seed)
    assert (fedfair.run(**job, strategy="standalone").clients.gain == 0).all()
    run = fedfair.run(**job, strategy=Loner)
    assert len(run.leaving)
    assert (run.leaving.change == 0).all()
    # Such a rule still suffers from missed rounds and from its clients' own mischief. Without them, it is the baseline.
    honest = [kind if kind == "random-acq" else "honest" for kind in job["mix"]]
    undisturbed = fedfair.run(**job | {"drop_out": 0, "mix": honest, "leave": ()}, strategy=Loner)
    assert (undisturbed.clients.gain == 0).all()
    assert undisturbed.clients.standalone.equals(run.clients.standalone)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 131))
def test_a_run_that_is_stopped_twice_equals_an_unbroken_one(seed, contents):
    job, rng = random_job(seed)
    names = sorted(plugins.installed("strategy").keys() - {"central"})
    job["strategy"], events = names[seed % len(names)], []
    if job["strategy"] == "once":
        job.pop("stream", None)
        job["mix"] = [kind for kind in job["mix"] if kind != "random-acq"]
    if job["strategy"] in ("aequa", "fedrac", "fedsac"):
        job["model"] = "mlp"
    if job["strategy"] == "bulyan":  # it needs three members, also after one has left
        job["leave"] = ()
    whole = fedfair.run(**job, on_round=events.append)
    for stop_at in rng.integers(1, len(events) // 2 + 1, size=2):
        countdown = list(range(stop_at))

        def stop(event, countdown=countdown):
            if not countdown.pop():
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            fedfair.run(**job, out="out", resume=True, on_round=stop)
    with pytest.raises(fedfair.InputError, match="not finished"):
        fedfair.load("out")
    fedfair.run(**job, out="out", resume=True)
    assert contents("out") == contents(whole.path)
