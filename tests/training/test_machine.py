"""What a run asks of the machine, and leaves as it was. A GPU is only pretended."""

import ctypes
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import fedfair
from fedfair.config.run import RunConfig
from fedfair.training import machine
from fedfair.training.optimiser import Optimiser
from fedfair.training.trainer import Trainer

JOB = {"clients": 2, "examples": 40, "rounds": 1, "standalone": False, "eval_every": 0}


class Viewing(nn.Module):
    def __init__(self, shape, classes):
        super().__init__()
        self.layer = nn.Linear(784, classes)

    def forward(self, x):
        return self.layer(x.transpose(2, 3).view(len(x), 28, 28).flatten(1))


class Moving(nn.Sequential):
    def forward(self, x):
        return super().forward(x.to(next(self.parameters()).device))


def test_no_setting_of_the_allocator_is_changed(monkeypatch):
    calls, library = [], ctypes.CDLL
    libc = SimpleNamespace(mallopt=lambda *given: calls.append(given))
    monkeypatch.setattr(ctypes, "CDLL", lambda name, *a, **k: library(name, *a, **k) if name else libc)
    fedfair.run(**JOB)
    assert not calls


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose GPU does not work")
def test_a_gpu_that_is_listed_but_does_not_work_is_passed_over_and_a_run_may_resume_elsewhere(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    run = fedfair.run(**JOB)
    assert run.config["device"] == "cpu"
    config = run.path / "config.toml"
    config.write_text(config.read_text().replace('"cpu"', '"cuda"'))
    assert fedfair.run(out=run.path, resume=True, device="cpu").summary == run.summary


def test_apples_gpu_is_used_only_if_asked_for_and_by_one_thread(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    monkeypatch.setattr(machine, "_works", lambda device: True)
    chosen = [machine.on_this_machine(RunConfig(device=device, workers=4)) for device in ("auto", "mps")]
    assert [(each.device, each.workers) for each in chosen] == [("cpu", 4), ("mps", 1)]
    with pytest.raises(fedfair.InputError, match="one of: mps, cpu"):
        machine.on_this_machine(RunConfig(device="cuda"))


@pytest.mark.slow
@pytest.mark.skipif(torch.accelerator.is_available(), reason="test_gpu.py runs on the real GPU")
def test_the_gpus_tests_pass_on_a_pretended_one():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "pretended_gpu", "test_gpu.py"]
    # The other strategies use the device only as fedavg does.
    command += ["-k", "not every_strategy or fedavg or assured or once or qffl or fedakd or aequa or fedce or fedrac"]
    ran = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
    assert "skipped" not in ran.stdout


@pytest.mark.slow
def test_a_run_does_not_load_torchs_compiler():
    code = f"import sys, fedfair; fedfair.run(**{JOB}); print({{'sympy', 'torch._dynamo'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_torchs_precision_switch_is_no_obstacle_and_is_kept():
    cudnn = torch.backends.cudnn
    before, cudnn.conv.fp32_precision = cudnn.conv.fp32_precision, "ieee"
    try:
        fedfair.run(**JOB)
        assert (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision) == ("ieee", "tf32")
    finally:
        cudnn.conv.fp32_precision = before


def test_a_network_that_asks_for_its_device_gets_the_real_one():
    network = Moving(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
    trainer = Trainer(network, (1, 8, 8), Optimiser(), "meta")
    assert trainer.network(trainer.initial)(torch.zeros(2, 1, 8, 8, device="meta")).device.type == "meta"


@pytest.mark.slow
def test_batched_clients_shuffle_as_single_ones_do_in_a_network_that_uses_view():
    job = JOB | {"clients": 16, "examples": 1_600, "partition": "uni", "model": Viewing, "strategy": "fedavg"}
    runs = [fedfair.run(**job, batch_clients=batched) for batched in (True, False)]
    torch.testing.assert_close(*(torch.load(run.path / "models/client-0.pt") for run in runs), atol=1e-5, rtol=0)


def test_a_batch_on_a_gpu_leaves_room_for_the_activations():
    from fedfair.federation.batching import batches

    trainer = Trainer(nn.Sequential(nn.Conv2d(1, 64, 1), nn.ReLU(), nn.Flatten()), (1, 32, 32), Optimiser(), "cpu")
    assert trainer.can_batch is False
    trainer.device, trainer.can_batch = torch.device("cuda"), True
    shard = SimpleNamespace(data=fedfair.Examples(torch.zeros(64, 1, 32, 32).numpy(), torch.zeros(64), None))
    sites = [SimpleNamespace(config=RunConfig(), trainer=trainer, shard=shard, kind=fedfair.Client, budget=None)] * 500
    assert 2 <= max(map(len, batches(sites))) <= 2**27 / (32 * 2 * 64 * 32 * 32)
