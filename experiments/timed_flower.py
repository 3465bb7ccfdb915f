"""The benchmark's peer: Flower's own FedAvg on Ray, with the paper's network in plain PyTorch.

Start it through `benchmark`, which keeps Flower and Ray offline. Shards are prepared tensors, so the peer pays
for no image transforms. Writes when each round ended.
"""

import json
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
import typer
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from flwr.simulation import run_simulation
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from fedfair.config.run import RunConfig
from fedfair.data.catalogue import load_dataset
from fedfair.data.split import split

from .timed_fedfair import WORK


def paper_network() -> nn.Module:
    """The NeurIPS'21 MNIST network, as the paper describes it."""
    return nn.Sequential(
        *(nn.ZeroPad2d(2), nn.Conv2d(1, 64, 3), nn.Tanh(), nn.MaxPool2d(2)),
        *(nn.Conv2d(64, 16, 7), nn.Tanh(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(256, 200), nn.Tanh(), nn.Linear(200, 10)),
    )


def client_app(shards: Path, lr: float, batch_size: int) -> ClientApp:
    app = ClientApp()

    @app.train()
    def train(message: Message, context: Context) -> Message:
        network = paper_network()
        network.load_state_dict(message.content.array_records["arrays"].to_torch_state_dict())
        with np.load(shards / f"{context.node_config['partition-id']}.npz") as shard:
            data = TensorDataset(torch.from_numpy(shard["x"]), torch.from_numpy(shard["y"]))
        optimiser = torch.optim.SGD(network.parameters(), lr=lr)
        for x, y in DataLoader(data, batch_size=batch_size, shuffle=True):
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(network(x), y))
            optimiser.step()
        metrics = MetricRecord({"num-examples": len(data)})
        return Message(RecordDict({"arrays": ArrayRecord(network.state_dict()), "metrics": metrics}), reply_to=message)

    return app


def server_app(clients: int, rounds: int) -> ServerApp:
    app = ServerApp()

    @app.main()
    def serve(grid: Grid, context: Context) -> None:
        ends: list[float] = []
        strategy = FedAvg(fraction_evaluate=0, min_train_nodes=clients, min_available_nodes=clients)
        first = ArrayRecord(paper_network().state_dict())
        result = strategy.start(grid, first, rounds, evaluate_fn=lambda *_: ends.append(perf_counter()))
        if len(result.train_metrics_clientapp) == rounds:
            Path("times.json").write_text(json.dumps(ends[1:]))

    return app


def main(dataset: str, rounds: int, cpus_a_client: int) -> None:
    config = RunConfig.parse(WORK | {"dataset": dataset})
    for client, shard in enumerate(split(load_dataset(config), config).shards):
        np.savez(f"{client}.npz", x=shard.data.x, y=shard.data.y)
    run_simulation(
        server_app(config.clients, rounds),
        client_app(Path.cwd(), config.lr, config.batch_size),
        config.clients,
        backend_config={
            "client_resources": {"num_cpus": cpus_a_client, "num_gpus": 0},
            "init_args": {"include_dashboard": False},
        },
    )


if __name__ == "__main__":
    typer.run(main)
