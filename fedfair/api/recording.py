"""Setting a strategy's outcome against the baseline, and writing the run's folder."""

from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd
import torch

from fedfair.api.arena import Arena
from fedfair.api.parts import changed_options
from fedfair.api.simulation import Baseline, Outcome
from fedfair.clients import acquiring
from fedfair.config.run import RunConfig
from fedfair.plugins import short_name
from fedfair.results.files import file_name, write_json, write_text, writing
from fedfair.results.folders import FORMAT, NAMED_COLUMNS, Run, write_run
from fedfair.results.gains import gain_columns, group_table
from fedfair.results.metrics import defined, summarise
from fedfair.results.reports import write_run_report
from fedfair.results.scoring import Grade


def record(
    folder: Path, config: RunConfig, arena: Arena, outcome: Outcome, baseline: Baseline | None, leaving: pd.DataFrame
) -> Run:
    """Write everything but config.toml into `folder`."""
    shards, classes = arena.split.shards, arena.split.schema.classes
    named = any(shard.name != str(client) for client, shard in enumerate(shards))
    members = [shard.name for shard in shards] if named else list(range(len(shards)))

    clients = _clients(config, arena, outcome, baseline)
    clients.insert(0, "client", members)
    if config.mix:
        clients.insert(1, "kind", [short_name(spec) for spec in config.kinds])
    rounds = outcome.history.table(members)
    if baseline is not None:
        rounds["standalone"] = baseline.curves.ravel()
    groups = group_table(arena.split, outcome.grades, baseline.grades if baseline else None)
    if classes and arena.split.clean:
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
        "sites": arena.split.scored_sites is not None,
        "deployed": not arena.split.clean,
        "groups": list(arena.split.schema.group_names),
        "favourable": None if (good := arena.split.schema.favourable) is None else classes[good],
        "options": changed_options(config),
        "cautions": list(arena.split.cautions),
        "notes": [*arena.split.notes, *outcome.notes, *acquiring.notes(clients)],
        "versions": {"python": python_version()} | {n: version(n) for n in ("fedfair", "flwr", "torch", "numpy")},
    }
    numbered = [_with_names(table, summary) for table in (groups, leaving)]
    run = Run(folder, summary, config.to_toml(), clients, rounds, partition, *numbered)
    _write_models(folder / "models", arena, outcome, named)
    write_run_report(run)
    write_run(run)
    return run


def _clients(config: RunConfig, arena: Arena, outcome: Outcome, baseline: Baseline | None) -> pd.DataFrame:
    history, shards = outcome.history, arena.split.shards
    scores = np.array([grade.score for grade in outcome.grades])
    alone = np.nan if baseline is None else np.array([grade.score for grade in baseline.grades])
    columns = {
        "size": [len(shard.data) for shard in shards],
        "value": history.mean("value"),
        "standalone": alone,
        "score": scores,
        "tuned": outcome.tuned,
        "online": history.mean("score") if config.eval_every else np.nan,
        "gain": scores - alone,
        "share": history.mean("share"),
        "staleness": history.mean("staleness"),
        "noise": [shard.noise for shard in shards],
    }
    parts = [pd.DataFrame(columns | outcome.audit), _further(outcome.grades)]
    if baseline is not None:
        parts += [_further(baseline.grades).add_prefix("standalone_")]
        parts += [gain_columns(arena.split, arena.task, outcome.grades, baseline.grades)]
    return pd.concat(parts, axis=1).assign(**{name: history.last(name) for name in history.reported})


def _with_names(table: pd.DataFrame, summary: dict[str, Any]) -> pd.DataFrame:
    """`table`, whose clients and groups are numbers, with their names first and the numbers kept as `*_id`."""
    if table.empty:
        return pd.DataFrame()
    numbered = {column: summary[names] for column, names in NAMED_COLUMNS.items() if column in table}
    names = pd.DataFrame({column: [names[number] for number in table[column]] for column, names in numbered.items()})
    return names.join(table.rename(columns={column: f"{column}_id" for column in numbered}))


def _further(grades: list[Grade]) -> pd.DataFrame:
    return pd.DataFrame([grade.further for grade in grades])


def _write_models(folder: Path, arena: Arena, outcome: Outcome, named: bool) -> None:
    folder.mkdir(exist_ok=True)
    saved, content = None, BytesIO()
    for client, (shard, model) in enumerate(zip(arena.split.shards, outcome.models, strict=True)):
        if model is not saved:
            torch.save(arena.trainer.state_dict(saved := model, arena.split.validation.x), content := BytesIO())
        name = f"client-{client}-{file_name(shard.name)}" if named else f"client-{client}"
        with writing(folder / f"{name}.pt") as stream:
            stream.write(content.getbuffer())
    write_text(folder / "network.txt", arena.trainer.describe() + "\n")
    write_json(folder / "inputs.json", arena.split.inputs)
