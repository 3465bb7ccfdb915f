"""How Ray is started and given work, seen by a stand-in for it, as there is no GPU or Windows here."""

import os
import pickle
import site
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch

import fedfair
from fedfair.flower import ray_grid
from fedfair.training.optimiser import Optimiser
from fedfair.training.trainer import Trainer


@pytest.fixture
def ray(monkeypatch):
    stand_in = MagicMock(__spec__=ModuleSpec("ray", None))
    stand_in.is_initialized.return_value = False
    stand_in.cluster_resources.return_value = {"CPU": 1, "GPU": 2}
    monkeypatch.setitem(sys.modules, "ray", stand_in)
    return stand_in


def test_its_processes_get_a_private_home_everywhere_the_users_packages_and_the_chosen_gpu(ray):
    seen = {}
    ray.init.side_effect = lambda *_, **__: seen.update(os.environ)
    with ray_grid.ray_cluster(None, 1, "cuda:1"):
        assert os.listdir(seen["USERPROFILE"]) == os.listdir(seen["HOME"]) == ["ray_bootstrap_config.yaml"]  # noqa: PTH208
    assert (seen["PYTHONUSERBASE"], seen["CUDA_VISIBLE_DEVICES"]) == (site.getuserbase(), "1")


def test_gpu_tasks_share_their_process_and_use_the_gpu_that_they_see(ray):
    trainer = Trainer(torch.nn.Linear(2, 2), (2,), Optimiser(), "cuda:1")
    with ray_grid.ray_grid([[SimpleNamespace(trainer=trainer, id=0)]]):
        assert ray.remote.call_args.kwargs["max_calls"] == 0
    assert pickle.loads(pickle.dumps(trainer)).device == torch.device("cuda")


def test_joining_from_outside_the_cluster_is_explained(ray):
    ray.init.side_effect = RuntimeError("no node with this address")
    with pytest.raises(fedfair.InputError, match="on a machine of that cluster"):
        fedfair.run(runtime="ray", ray_address="127.0.0.1:9")
