"""A peer: BlazeFL 3's FedAvg on its pool of threads, one a core, with all data in memory."""

import os
import threading
from pathlib import Path
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import torch
import typer
from blazefl.contrib.fedavg import FedAvgBaseServerHandler, FedAvgUplinkPackage
from blazefl.core import ThreadPoolClientTrainer, deserialize_model, serialize_model

from .workloads import WORKLOADS, report, shard, train


class Clients(ThreadPoolClientTrainer):  # type: ignore[misc]
    def __init__(self, workload: str, shards: Path) -> None:
        _, self.make, self.settings = WORKLOADS[workload]
        self.data = [shard(shards, client) for client in range(self.settings["clients"])]
        self.num_parallels, self.device, self.stop_event = os.cpu_count(), "cpu", threading.Event()
        self.cache: list[Any] = []
        self.own = threading.local()

    def worker(self, cid: int, device: str, payload: Any, stop_event: object) -> Any:
        if not hasattr(self.own, "network"):
            torch.set_num_threads(1)
            self.own.network = self.make()
        deserialize_model(self.own.network, payload.model_parameters)
        train(self.own.network, *self.data[cid], self.settings)
        return FedAvgUplinkPackage(cid, serialize_model(self.own.network), len(self.data[cid][1]))

    def uplink_package(self) -> list[Any]:
        packages, self.cache = self.cache, []
        return packages


def main(workload: str, rounds: int, shards: Path) -> None:
    clients, ends = Clients(workload, shards), []
    selector = SimpleNamespace(select_model=lambda _: clients.make())
    server = FedAvgBaseServerHandler(selector, "", None, rounds, len(clients.data), 1.0, "cpu", 0, 0)
    while not server.is_stopped():
        clients.local_process(server.downlink_package(), server.sample_clients())
        for package in clients.uplink_package():
            server.load(package)
        ends.append(perf_counter())
    report(ends)


if __name__ == "__main__":
    typer.run(main)
