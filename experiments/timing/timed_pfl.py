"""A peer: pfl's FederatedAveraging on its simulated back end, in one process, with all data in memory."""

import asyncio
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
import typer
from pfl.aggregate.simulate import SimulatedBackend
from pfl.aggregate.weighting import WeightByDatapoints
from pfl.algorithm.base import NNAlgorithmParams
from pfl.algorithm.federated_averaging import FederatedAveraging
from pfl.callback.base import TrainingProcessCallback
from pfl.data.federated_dataset import FederatedDataset
from pfl.data.sampling import get_user_sampler
from pfl.hyperparam.base import NNEvalHyperParams, NNTrainHyperParams
from pfl.metrics import Metrics
from pfl.model.pytorch import PyTorchModel

from .workloads import WORKLOADS, report, shard


def main(workload: str, rounds: int, shards: Path) -> None:
    asyncio.set_event_loop(asyncio.new_event_loop())  # pfl counts on Python before 3.14 to make one
    _, make, settings = WORKLOADS[workload]
    clients, ends = range(settings["clients"]), []
    network: Any = make()
    network.loss = lambda x, y: torch.nn.functional.cross_entropy(network(x), y.long())
    network.metrics = lambda *_, **__: {}
    data = {client: shard(shards, client) for client in clients}
    users = FederatedDataset.from_slices(data, get_user_sampler("minimize_reuse", list(clients)))

    def after_round(*_: object, **__: object) -> tuple[bool, Any]:
        ends.append(perf_counter())
        return False, Metrics()

    clock = TrainingProcessCallback()
    clock.after_central_iteration = after_round
    FederatedAveraging().run(
        NNAlgorithmParams(rounds, evaluation_frequency=10**6, train_cohort_size=len(clients), val_cohort_size=0),
        SimulatedBackend(users, None, postprocessors=[WeightByDatapoints()]),
        PyTorchModel(network, torch.optim.SGD, torch.optim.SGD(network.parameters(), lr=1.0)),
        NNTrainHyperParams(
            local_num_epochs=1, local_learning_rate=settings["lr"], local_batch_size=settings["batch_size"]
        ),
        NNEvalHyperParams(local_batch_size=None),
        [clock],
        send_metrics_to_platform=False,
    )
    report(ends)


if __name__ == "__main__":
    typer.run(main)
