"""What the server and a node of an exported app do."""

import json
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from flwr.serverapp import ServerApp

from fedfair import plugins
from fedfair.config.run import RunConfig
from fedfair.config.sources import read_toml
from fedfair.data.corruption import mean_level
from fedfair.data.dataset import Schema
from fedfair.data.split import Shard, Split
from fedfair.errors import InputError
from fedfair.federation.client import Site
from fedfair.flower.data_files import read_data_file, read_shard
from fedfair.flower.durable import DurableNodeApp, PatientGrid, site_secret
from fedfair.flower.node_app import NodeApp
from fedfair.flower.nodes import identify_nodes
from fedfair.simulation.components import relocated
from fedfair.simulation.folds import Folds
from fedfair.simulation.progress import Progress
from fedfair.simulation.runner import Group, Runner
from fedfair.simulation.setup import Setup, sites_of, trainer_for
from fedfair.storage.claims import claimed
from fedfair.storage.files import check_unused
from fedfair.storage.results import is_finished
from fedfair.training.machine import Workers, on_this_machine, use_one_thread, worker_threads
from fedfair.training.tasks import task_class
from fedfair.training.trainer import Trainer


def server_app(folder: Path) -> ServerApp:
    """Return the ServerApp of the exported app in `folder`."""
    app = ServerApp()
    app.main()(lambda grid, context: _job(folder).serve(grid, context.run_config))
    return app


def client_app(folder: Path) -> NodeApp:
    """Return the ClientApp of the exported app in `folder`."""
    return DurableNodeApp(lambda node, run: _job(folder).site(node, run), lambda *both: _job(folder).state_file(*both))


class ExportedJob:
    """The job in an exported app's folder."""

    def __init__(self, folder: Path) -> None:
        job = RunConfig.from_toml(read_toml(folder / "job.toml"))
        config = relocated(job, partial(plugins.anchored, folder=folder))
        self._config = on_this_machine(config)
        self._layout = json.loads((folder / "layout.json").read_text(encoding="utf-8"))
        fields = self._layout["schema"]
        self._schema = Schema(
            **fields | {key: tuple(fields[key]) for key in ("classes", "group_names", "class_weights")}
        )
        self._id = sha256((folder / "job.toml").read_bytes() + (folder / "layout.json").read_bytes()).hexdigest()[:16]
        self._task = task_class(self._schema)(self._schema, self._config)

    def site(self, node: Mapping[str, Any], run: Mapping[str, Any]) -> Site:
        """A node's client. It reads one file: the `data` of its own config or, in a simulation, its exported file."""
        config, client = self._config, node.get("partition-id")
        if not isinstance(client, int) or not 0 <= client < config.clients:
            raise InputError(f"Give this node a --node-config with a partition-id from 0 to {config.clients - 1}.")
        use_one_thread()
        name = str(node.get("name", self._layout["names"][client]))
        try:
            shard = read_shard(name, _data_file(node, run), self._layout["inputs"], config, client)
        except InputError as error:
            if not config.epsilon:
                raise
            print(f"Error: {error}", file=sys.stderr)  # it may quote a cell, so it stays here
            raise InputError("Its file cannot be read. The node's own log says why.") from None
        for caution in shard.cautions:
            print(f"Check: {caution}", file=sys.stderr)
        [site] = sites_of({client: shard}, self._task, self._trainer, config)
        if "epsilon" in node and not (site.budget and site.budget.epsilon <= float(node["epsilon"])):
            raise InputError(f"This site allows ε = {node['epsilon']} at most. Export the job with that --epsilon.")
        # With the rows in it, noise is never used twice on different rows.
        secret = site_secret(self.state_file(node, run).parent) + self._id.encode()
        secret += sha256(shard.data.x.tobytes() + shard.data.y.tobytes()).digest()
        # A node with no file of its own reads the operator's.
        return replace(site, secret=secret, trusts_server=node.get("trust-server", "data" not in node) is True)

    def state_file(self, node: Mapping[str, Any], run: Mapping[str, Any]) -> Path:
        """Where a node keeps its state for this job: in the folder `state` of its config, or beside its data."""
        return Path(node.get("state") or f"{_data_file(node, run)}.state").expanduser() / f"{self._id}.npz"

    def serve(self, grid: Any, run: Mapping[str, Any]) -> None:
        """Run the job on Flower's grid, and write a run folder; or go on with one that is unfinished."""
        config, layout, grid = self._config, self._layout, PatientGrid(grid)
        if is_finished(out := Path(run["out"]).expanduser()) or not (out / "config.toml").exists():
            check_unused(out)
        validation, scored = read_data_file(Path(run["data"], "server.npz").expanduser(), "validation", "scored")
        nodes = identify_nodes(grid, config.clients, config.timeout)
        shards = [Shard(node.name, node.size, mean_level(config, node.client)) for node in nodes]
        data = Split(
            schema=self._schema,
            shards=shards,
            validation=validation,
            scored=scored,
            inputs=layout["inputs"],
            kind=layout["kind"],
            further_scores=layout["further_scores"],
            held_out=layout["held_out"],
            cautions=(*layout["cautions"], *(f"At {node.name}, {doubt}" for node in nodes for doubt in node.cautions)),
        )
        config = config.model_copy(update={"examples": sum(shard.size for shard in shards)})
        with worker_threads(config.workers) as pool, claimed(out, "", config.to_toml(), resume=True):
            runner = Runner([Group({out: config}, lambda: Folds([_Deployed(data, config, pool, grid)]))], _log)
            runner.run()
            runner.raise_failure()
        print(f"Report: {out / 'report.html'}")

    @cached_property
    def _trainer(self) -> Trainer:
        return trainer_for(self._task, self._layout["kind"], tuple(self._layout["inputs"]["shape"]), self._config)


def _data_file(node: Mapping[str, Any], run: Mapping[str, Any]) -> Path:
    return Path(node.get("data") or Path(run["data"], f"node-{node['partition-id']}.npz")).expanduser()


@cache
def _job(folder: Path) -> ExportedJob:
    return ExportedJob(folder)


class _Deployed(Setup):
    is_deployed = True

    def __init__(self, data: Split, config: RunConfig, pool: Workers, grid: Any) -> None:
        super().__init__(data, config, pool)
        self._grid = grid

    def grid(self, config: RunConfig, *, pooled: bool = False) -> AbstractContextManager[Any]:
        return nullcontext(self._grid)


def _log(event: Progress) -> None:
    print(f"{plugins.short_name(event.config.strategy)}: round {event.round}/{event.config.rounds}", flush=True)
