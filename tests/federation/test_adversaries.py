from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from torch import manual_seed, nn

import fedfair
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples, Schema
from fedfair.data.split import Shard
from fedfair.federation.adversaries import FreeRider, LabelFlipper, RandomSigns, Rescaler
from fedfair.federation.client import Client, Site
from fedfair.training.optimiser import Optimiser
from fedfair.training.tasks import Classification
from fedfair.training.trainer import Trainer

DATA = Examples(np.random.default_rng(0).normal(size=(6, 400)).astype(np.float32), np.arange(6) % 3, np.full(6, -1))


def client(kind, data=DATA, classes=("a", "b", "c"), round_=1, **options):
    manual_seed(0)
    trainer = Trainer(nn.Linear(400, 3), (400,), Optimiser(), "cpu")
    shard = Shard("0", len(data), 0.0, data, data[:0])
    task = Classification(Schema(classes), RunConfig())
    return kind(Site(0, kind, shard, Schema(classes), trainer, RunConfig(), kind.Options(**options), task), round_)


def upload(kind, **settings):
    made = client(kind, **settings)
    return made.update(made.trainer.initial)


def test_a_free_rider_uploads_fresh_even_noise_or_zeros():
    noise = upload(FreeRider, scale=2)
    assert_allclose(np.quantile(noise, [0, 0.25, 0.5, 0.75, 1]), [-2, -1, 0, 1, 2], atol=0.15)
    assert_array_equal(noise, upload(FreeRider, scale=2))
    assert abs(np.corrcoef(noise, upload(FreeRider, scale=2, round_=2))[0, 1]) < 0.1
    assert not upload(FreeRider, scale=0).any()


def test_a_label_flipper_trains_as_an_honest_client_with_moved_labels():
    assert_array_equal(upload(LabelFlipper), upload(Client, data=replace(DATA, y=np.array([1, 2, 0, 1, 2, 0]))))


def test_a_label_flipper_mirrors_the_labels_of_a_regression():
    data = replace(DATA, y=np.float32([-1, 0, 2, 1, 1, -3]))
    assert_array_equal(client(LabelFlipper, data, classes=()).examples().y, [1, 0, -2, -1, -1, 3])


def test_random_signs_keeps_the_honest_magnitudes():
    honest, signed = upload(Client), upload(RandomSigns)
    assert_allclose(np.abs(signed), np.abs(honest), atol=1e-7)
    assert np.mean(signed * honest > 0) == pytest.approx(0.5, abs=0.05)


def test_a_rescaler_multiplies_the_honest_update():
    assert_allclose(upload(Rescaler, factor=-3), -3 * upload(Client))


def test_mix_places_adversaries_first_and_leaves_the_rest_honest():
    class Loner(fedfair.Strategy):
        def decide(self, round_):
            return fedfair.Decision(dict(enumerate(map(fedfair.Add, round_.updates))))

    small = {"strategy": Loner, "standalone": False, "partition": "uni", "clients": 4, "examples": 800, "rounds": 2}
    honest = fedfair.run(**small).clients.score
    mixed = fedfair.run(**small, mix="free-rider,label-flipper", **{"free-rider": {"scale": 0}}).clients.score
    assert honest.min() > 0.5 > 0.25 > mixed[:2].max()
    assert_array_equal(mixed[2:], honest[2:])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mix": "freerider"}, "Did you mean 'free-rider'"),
        ({"mix": "free-rider,rescaler", "clients": 1}, "Shorten it"),
        ({"mix": "free-rider", "free-rider": {"scale": -1}}, "free-rider.scale cannot be -1"),
    ],
)
def test_a_bad_mix_is_refused(settings, message):
    with pytest.raises(fedfair.InputError, match=message):
        fedfair.run(**settings)
