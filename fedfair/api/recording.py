"""Setting a strategy's outcome against the baseline, and writing the run's folder."""

from importlib.metadata import version
from pathlib import Path
from platform import python_version

import numpy as np
import pandas as pd
import torch

from fedfair.api.arena import Arena
from fedfair.api.simulation import Outcome
from fedfair.config.run import RunConfig
from fedfair.data.partitions import PARTITIONS
from fedfair.plugins import short_name
from fedfair.results.files import file_name, write_json, write_text
from fedfair.results.folders import FORMAT, Run, write_run
from fedfair.results.metrics import defined, summarise
from fedfair.results.reports import write_run_report


def record(folder: Path, config: RunConfig, arena: Arena, outcome: Outcome, baseline: Outcome | None) -> Run:
    """Write everything but config.toml into `folder`."""
    shards, classes = arena.split.shards, arena.split.schema.classes
    named = config.partition not in PARTITIONS
    members = [shard.name for shard in shards] if named else list(range(len(shards)))

    clients = _clients(config, arena, outcome, baseline)
    clients.insert(0, "client", members)
    if config.mix:
        clients.insert(1, "kind", [short_name(spec) for spec in config.kinds])
    rounds = outcome.history.table(members)
    if baseline is not None:
        rounds["standalone"] = baseline.history.columns["score"].ravel()
    if classes:
        counts = [np.bincount(shard.data.y, minlength=len(classes)) for shard in shards]
        partition = pd.DataFrame(counts, columns=[f"class {name}" for name in classes])
    else:
        partition = pd.DataFrame({"all": clients["size"]})
    partition.insert(0, "client", members)

    summary = {
        "format": FORMAT,
        "kind": "run",
        "metric": arena.metric,
        **summarise(clients),
        **defined(outcome.facts),
        "seconds": outcome.seconds,
        "members": members,
        "notes": [*arena.split.notes, *outcome.notes],
        "versions": {"python": python_version()} | {n: version(n) for n in ("fedfair", "flwr", "torch", "numpy")},
    }
    run = Run(folder, summary, config.to_toml(), clients, rounds, partition)
    _write_models(folder / "models", arena, outcome, named)
    write_run(run)
    write_run_report(run)
    return run


def _clients(config: RunConfig, arena: Arena, outcome: Outcome, baseline: Outcome | None) -> pd.DataFrame:
    history, scores, shards = outcome.history, outcome.scores, arena.split.shards
    alone = np.nan if baseline is None else baseline.scores["score"]
    columns = {
        "size": [len(shard.data) for shard in shards],
        "value": history.mean("value"),
        "standalone": alone,
        "score": scores["score"],
        "tuned": scores["tuned"],
        "online": history.mean("score") if config.eval_every else np.nan,
        "gain": scores["score"] - alone,
        "share": history.mean("share"),
        "staleness": history.mean("staleness"),
        "noise": [shard.noise for shard in shards],
    }
    further = scores.drop(columns=["score", "tuned"])
    table = pd.DataFrame(columns).join(further)
    if baseline is not None:
        table = table.join(baseline.scores[further.columns].add_prefix("standalone_"))
    return table.assign(**{name: history.last(name) for name in history.reported})


def _write_models(folder: Path, arena: Arena, outcome: Outcome, named: bool) -> None:
    folder.mkdir(exist_ok=True)
    for client, (shard, model) in enumerate(zip(arena.split.shards, outcome.models, strict=True)):
        name = f"client-{client}-{file_name(shard.name)}" if named else f"client-{client}"
        torch.save(arena.trainer.state_dict(model), folder / f"{name}.pt")
    write_text(folder / "network.txt", arena.trainer.describe() + "\n")
    write_json(folder / "inputs.json", arena.split.inputs)
