"""What the server and a node of an exported app do."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from fedfair import plugins
from fedfair.api.arena import Arena, sites_of, trainer_for
from fedfair.api.parts import relocated
from fedfair.api.running import run_one
from fedfair.clients.base import Site
from fedfair.config.run import RunConfig
from fedfair.config.sources import read_toml
from fedfair.data.corruption import mean_level
from fedfair.data.dataset import Examples, Schema
from fedfair.data.parcels import read_own, read_parcel
from fedfair.data.split import Shard, Split
from fedfair.errors import InputError
from fedfair.federation.roll import roll_call
from fedfair.results.files import check_unused
from fedfair.results.progress import Progress
from fedfair.training.machine import Workers, choose_device, use_one_thread, worker_threads
from fedfair.training.trainer import Trainer


class App:
    """The job in an exported app's folder."""

    def __init__(self, folder: Path) -> None:
        job = RunConfig.from_toml(read_toml(folder / "job.toml"))
        config = relocated(job, partial(plugins.anchored, folder=folder))
        self._config = config.model_copy(update={"device": choose_device(config.device)})
        self._layout = json.loads((folder / "layout.json").read_text(encoding="utf-8"))
        fields = self._layout["schema"]
        self._schema = Schema(
            **fields | {key: tuple(fields[key]) for key in ("classes", "group_names", "class_weights")}
        )

    def site(self, node: Mapping[str, Any], run: Mapping[str, Any]) -> Site:
        """A node's client. It reads one file: the `data` of its own config or, in a simulation, its parcel."""
        config, client = self._config, node.get("partition-id")
        if not isinstance(client, int) or not 0 <= client < config.clients:
            raise InputError(f"Give this node a --node-config with a partition-id from 0 to {config.clients - 1}.")
        use_one_thread()
        path = Path(node.get("data") or Path(run["data"], f"node-{client}.npz")).expanduser()
        data, pool = read_own(path, self._layout["inputs"], config, client)
        shard = Shard(str(node.get("name", self._layout["names"][client])), data, pool, mean_level(config, client))
        return sites_of({client: shard}, self._schema, self._trainer, config)[0]

    def serve(self, grid: Any, run: Mapping[str, Any]) -> None:
        """Play the job on Flower's grid, and write a run folder."""
        config, layout = self._config, self._layout
        check_unused(out := Path(run["out"]).expanduser())
        validation, scored = read_parcel(Path(run["data"], "server.npz").expanduser(), "validation", "scored")
        shards = [
            Shard(member.name, _unseen(member.size), _unseen(0), mean_level(config, member.partition))
            for member in roll_call(grid, config.clients, config.timeout)
        ]
        rest = layout["inputs"], (), layout["kind"], layout["further_scores"], tuple(layout["cautions"])
        data = Split(self._schema, shards, [], validation, scored, None, *rest)
        config = config.model_copy(update={"examples": sum(len(shard.data) for shard in shards)})
        with worker_threads(config.workers) as pool:
            run_one(config, _Deployed(data, config, pool, grid), out, resume=False, on_round=_log)
        print(f"Report: {out / 'report.html'}")

    @cached_property
    def _trainer(self) -> Trainer:
        return trainer_for(self._schema, self._layout["kind"], tuple(self._layout["inputs"]["shape"]), self._config)


class _Deployed(Arena):
    def __init__(self, data: Split, config: RunConfig, pool: Workers, grid: Any) -> None:
        super().__init__(data, config, pool)
        self._grid = grid

    def grid(self, config: RunConfig, *, pooled: bool = False) -> AbstractContextManager[Any]:
        return nullcontext(self._grid)


def _unseen(size: int) -> Examples:
    """All that the server knows of a shard: its size."""
    return Examples(np.empty((size, 0), np.float32), np.zeros(size, np.int8), np.full(size, -1, np.int8))


def _log(event: Progress) -> None:
    print(f"{plugins.short_name(event.config.strategy)}: round {event.round}/{event.config.rounds}", flush=True)
