"""A peer: Flower's own FedAvg on Ray. Start it through `benchmark`, which keeps Flower and Ray offline."""

from pathlib import Path
from time import perf_counter

import typer
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from flwr.simulation import run_simulation

from .workloads import WORKLOADS, report, shard, train


def client_app(workload: str, shards: Path) -> ClientApp:
    app = ClientApp()

    @app.train()
    def fit(message: Message, context: Context) -> Message:
        network = WORKLOADS[workload].network()
        network.load_state_dict(message.content.array_records["arrays"].to_torch_state_dict())
        x, y = shard(shards, int(context.node_config["partition-id"]))
        train(network, x, y, WORKLOADS[workload].settings)
        metrics = MetricRecord({"num-examples": len(y)})
        return Message(RecordDict({"arrays": ArrayRecord(network.state_dict()), "metrics": metrics}), reply_to=message)

    return app


def server_app(workload: str, clients: int, rounds: int) -> ServerApp:
    app = ServerApp()

    @app.main()
    def serve(grid: Grid, context: Context) -> None:
        ends: list[float] = []
        strategy = FedAvg(fraction_evaluate=0, min_train_nodes=clients, min_available_nodes=clients)
        first = ArrayRecord(WORKLOADS[workload].network().state_dict())
        result = strategy.start(grid, first, rounds, evaluate_fn=lambda *_: ends.append(perf_counter()))
        if len(result.train_metrics_clientapp) == rounds:
            report(ends[1:])

    return app


def main(workload: str, rounds: int, shards: Path) -> None:
    clients = WORKLOADS[workload].settings["clients"]
    run_simulation(
        server_app(workload, clients, rounds),
        client_app(workload, shards),
        clients,
        backend_config={
            "client_resources": {"num_cpus": 1, "num_gpus": 0},  # quicker than its default of 2
            "init_args": {"address": "local", "include_dashboard": False},
        },
    )


if __name__ == "__main__":
    typer.run(main)
