import numpy as np
import pytest
import torch
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits
from torch import nn

from fedfair.acquisition.influence import take_aim
from fedfair.acquisition.neural import Linearised
from fedfair.metrics.gaps import tally


def network(classes=2):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, classes)).double()


def test_pulls_match_the_gauss_newton_matrix_written_out(biased_rows):
    features, model = biased_rows(60).features, network()
    random = np.random.default_rng(0)
    by_logit, trained = random.normal(size=60), random.integers(3, size=60)
    logits = model(torch.as_tensor(features).double())
    gradients = (torch.autograd.grad(row[1] - row[0], model.parameters(), retain_graph=True) for row in logits)
    jacobian = np.array([torch.cat([part.ravel() for part in parts]).numpy() for parts in gradients])
    hessian = jacobian.T * (trained * logits.softmax(1).prod(1).detach().numpy()) @ jacobian
    exact = jacobian @ np.linalg.solve(hessian + 2 * np.eye(len(hessian)), jacobian.T @ by_logit)
    pulls = Linearised(model, features, favourable=1).pulls(by_logit, trained, damping=2)
    assert np.linalg.norm(pulls - exact) < 0.02 * np.linalg.norm(exact)


@pytest.mark.slow
@threadpool_limits.wrap(1)
def test_influence_agrees_with_retraining_the_network(biased_rows):
    features, labels, groups = biased_rows(400)
    model, x, y = network(), torch.as_tensor(features).double(), torch.as_tensor(labels)

    def train(counts):
        optimiser = torch.optim.LBFGS(model.parameters(), max_iter=150, line_search_fn="strong_wolfe")

        def objective():
            optimiser.zero_grad()
            losses = nn.functional.cross_entropy(model(x), y, reduction="none")
            loss = losses @ torch.as_tensor(counts) + sum(each.square().sum() for each in model.parameters())
            loss.backward()
            return loss.detach()

        optimiser.step(objective)
        return Linearised(model, features, favourable=1)

    base = train(np.ones(400))
    aim = take_aim(base.probabilities, labels == 1, groups, 1, "demographic-parity")
    estimated = ((labels - base.probabilities) * base.pulls(aim.by_logit, np.ones(400), damping=2))[:15]
    retrained = (train(1.0 + (np.arange(400) == row)) for row in range(15))
    gaps = [aim.contrast.value(tally(each.probabilities, labels == 1, groups)) for each in (base, *retrained)]
    true = np.array(gaps[1:]) - gaps[0]
    assert spearmanr(estimated, true).statistic > 0.95
    assert np.linalg.norm(estimated - true) < 0.4 * np.linalg.norm(true)  # Gauss-Newton drops some curvature


@pytest.mark.parametrize("favourable", [0, 1, 2])
def test_among_three_classes_a_favourable_chance_is_the_networks_own_decision(biased_rows, favourable):
    features, model = 5 * biased_rows(200).features, network(classes=3)
    decided = model(torch.as_tensor(features).double()).argmax(dim=1).numpy() == favourable
    assert 0 < decided.sum() < 200
    assert ((Linearised(model, features, favourable).probabilities > 0.5) == decided).all()
