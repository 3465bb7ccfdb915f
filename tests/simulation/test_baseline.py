"""Alone means what a member would honestly achieve by itself."""

import numpy as np
import pytest

import fedfair

JOB = {"clients": 3, "examples": 300, "rounds": 4, "model": "logistic", "strategy": "fedavg", "eval_every": 0}
JOB |= {"contributions": False}
JOB |= {"tune": False, "score_on": "validation"}


class Replaying(fedfair.Client):
    def setup(self):
        self.last = None

    def update(self, model):
        change = self.rng.normal(size=len(model)) if self.last is None else model - self.last
        self.last = model
        return change


class Private(fedfair.Client):
    def update(self, model):
        trained = self.fit(model)
        trained += self.rng.normal(0, 0.1, len(model))
        return trained - model


class Anchored(fedfair.Client):
    """Its loss needs what its `update` sets."""

    def update(self, model):
        self.weight = 0.0
        return super().update(model)

    def loss(self, network, x, y):
        return self.weight * super().loss(network, x, y)


@pytest.mark.parametrize(
    "change",
    [
        {"client": Replaying},
        {"client": Private},
        {"mix": "free-rider,label-flipper,random-signs"},
        {"mix": "rescaler", "strategy": "assured"},
        {"drop_out": 0.9},
        {"drop_out": 0.9, "strategy": "assured"},
    ],
)
def test_neither_what_is_done_to_uploads_nor_missed_rounds_change_the_baseline(change):
    assert fedfair.run(**JOB | change).clients.standalone.equals(fedfair.run(**JOB).clients.standalone)


def test_a_custom_loss_is_honest_and_stays():
    alone = fedfair.run(**JOB, client=Anchored).clients.standalone
    np.testing.assert_array_equal(alone, fedfair.run(**JOB, lr=1e-30).clients.standalone)
