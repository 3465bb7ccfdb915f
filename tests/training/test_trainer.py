from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector

from fedfair.data.dataset import Examples
from fedfair.experiments.timing.workloads import PaperMnist
from fedfair.training.evaluator import Evaluator
from fedfair.training.models.building import build
from fedfair.training.optimiser import Optimiser
from fedfair.training.trainer import Fitted, Schedule, Trainer

SHAPE = (1, 28, 28)
DATA = Examples(np.random.default_rng(0).normal(size=(20, *SHAPE)).astype("f4"), np.arange(20) % 10, np.zeros(20, int))


def loss(network, x, y):
    return nn.functional.cross_entropy(network(x), y)


@pytest.mark.parametrize(
    ("ours", "theirs", "lr"),
    [
        (Optimiser(), torch.optim.SGD, 0.1),
        (Optimiser(momentum=0.9), lambda weights, lr: torch.optim.SGD(weights, lr, momentum=0.9), 0.02),
        (Optimiser("adam"), torch.optim.Adam, 1e-4),
    ],
)
def test_the_tuned_path_computes_what_a_plain_loop_on_the_papers_network_does(ours, theirs, lr):
    trainer, plain = Trainer(build("cnn", SHAPE, 10, 0), SHAPE, ours, "cpu"), PaperMnist()
    assert len(trainer.initial) == 104_242
    plain.load_state_dict(dict(zip(plain.state_dict(), trainer.state_dict(trainer.initial).values(), strict=True)))
    optimiser = theirs(plain.parameters(), lr)
    fitted = Fitted(trainer.initial, np.zeros((ours.moments, 104_242), "f4"), 0)
    for round_ in range(2):  # the second shows that moments carry over
        fitted = trainer.fit(fitted, DATA, loss, Schedule(lr, 1, 8), np.random.default_rng(round_))
        for rows in np.split(np.random.default_rng(round_).permutation(20), [8, 16]):
            optimiser.zero_grad()
            loss(plain, torch.tensor(DATA.x[rows]), torch.tensor(DATA.y[rows])).backward()
            optimiser.step()
    expected = parameters_to_vector(plain.parameters()).detach().numpy()
    assert np.linalg.norm(fitted.model - expected) < 1e-2 * np.linalg.norm(expected - trainer.initial)
    np.testing.assert_allclose(trainer.logits(expected, DATA.x), plain(torch.tensor(DATA.x)).detach(), atol=1e-5)


def test_the_cifar_network_has_the_papers_layers():
    weights = [tuple(w.shape) for w in build("cnn", (3, 32, 32), 10, 0).parameters() if w.ndim > 1]
    assert weights == [(16, 3, 5, 5), (32, 16, 5, 5), (120, 800), (84, 120), (10, 84)]


def test_frozen_layers_stay_out_of_the_vector():
    network = nn.Sequential(nn.Flatten(), nn.Linear(784, 4).requires_grad_(False), nn.Linear(4, 10))
    trainer = Trainer(deepcopy(network), SHAPE, Optimiser(), "cpu")
    assert trainer.tensor_sizes == [40, 10]
    assert torch.equal(trainer.state_dict(trainer.initial + 1)["1.weight"], network[1].weight)


def test_each_distinct_model_is_scored_once():
    trainer, graded = Trainer(build("logistic", SHAPE, 10, 0), SHAPE, Optimiser(), "cpu"), []
    first, second, third = (trainer.initial * factor for factor in (1, 2, 3))

    def grade(logits):
        graded.append(logits.sum())
        return graded[-1]

    with ThreadPoolExecutor(2) as pool:
        examine = Evaluator(trainer.logits, pool, np.tile(DATA.x, (60, 1, 1, 1)), grade)
        assert examine([first, second, first.copy(), first]) == [graded[0], graded[1], graded[0], graded[0]]
        assert examine(np.stack([third, second])) == [graded[2], graded[1]]
    assert graded == pytest.approx(60 * trainer.logits(first, DATA.x).sum() * np.array([1, 2, 3]), rel=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_computes_what_the_cpu_does():
    def trained(device):
        trainer = Trainer(build("cnn", SHAPE, 10, 0), SHAPE, Optimiser(), device)
        start = Fitted(trainer.initial, np.empty(0), 0)
        return trainer.fit(start, DATA, loss, Schedule(0.1, 1, 8), np.random.default_rng(0)).model

    np.testing.assert_allclose(trained("cuda"), trained("cpu"), atol=1e-3)
