"""A peer: FedAvg as a plain PyTorch loop, with torch's own threads and all data in memory."""

from pathlib import Path
from time import perf_counter

import torch
import typer

from .workloads import WORKLOADS, report, shard, train


def main(workload: str, rounds: int, shards: Path, device: str = "cpu") -> None:
    _, make, settings = WORKLOADS[workload]
    data = [shard(shards, client, device) for client in range(settings["clients"])]
    network, ends = make().to(device), []
    shared = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    for _ in range(rounds):
        mean = {name: torch.zeros_like(tensor) for name, tensor in shared.items()}
        for x, y in data:
            network.load_state_dict(shared)
            train(network, x, y, settings)
            for name, tensor in network.state_dict().items():
                mean[name].add_(tensor, alpha=len(y) / settings["examples"])
        shared = mean
        next(iter(shared.values())).cpu()  # wait for the device
        ends.append(perf_counter())
    report(ends)


if __name__ == "__main__":
    typer.run(main)
