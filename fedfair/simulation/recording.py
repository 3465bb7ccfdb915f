"""Setting a strategy's outcome against the baseline, and writing the run's folder."""

from importlib.metadata import version
from inspect import getdoc
from io import BytesIO
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd
import torch

from fedfair.config.run import RunConfig
from fedfair.data.dataset import FEWEST_PEOPLE
from fedfair.metrics.gains import gain_columns, group_table
from fedfair.metrics.gaps import groups_left_out, tally
from fedfair.metrics.scores import Evaluation, chance_level
from fedfair.metrics.summary import summarise
from fedfair.plugins import short_name
from fedfair.privacy.accounting import privacy_figures
from fedfair.simulation.components import budgets, changed_options, client_class, strategy_class
from fedfair.simulation.folds import Folds
from fedfair.simulation.loop import Outcome
from fedfair.simulation.repeats import Repeats
from fedfair.simulation.result import Run
from fedfair.storage.files import defined, write_json, write_text, writing
from fedfair.storage.results import FORMAT
from fedfair.storage.runs import NAMED_COLUMNS, model_file


def record(asked: RunConfig, outcome: Outcome, usual_baseline: Outcome | None, repeats: Repeats) -> Run:
    """Write everything but config.toml into the run's folder."""
    folds, config, folder = repeats.folds, repeats.config, repeats.folder
    baseline, leaving = repeats.baseline(usual_baseline), repeats.leaving(outcome)
    shards, classes = folds.split.shards, folds.split.schema.classes
    members = folds.split.members

    clients = _clients(config, folds, outcome, baseline).join(
        [repeats.deviations(outcome), repeats.privacy_costs(outcome)]
    )
    clients.insert(0, "client", members)
    if config.mix:
        clients.insert(1, "kind", [short_name(spec) for spec in config.kinds])
    rounds = outcome.history.table(members)
    if baseline is not None:
        rounds["standalone"] = baseline.history.columns["score"].ravel()
    groups = group_table(folds.split, outcome.evaluations, baseline.evaluations if baseline else None)
    if classes and folds.split.clean:
        counts = [np.bincount(shard.data.y, minlength=len(classes)) for shard in shards]
        partition = pd.DataFrame(counts, columns=[f"class {name}" for name in classes])
        if folds.split.scored_sites is not None:
            partition = partition.mask(clients["size"] < FEWEST_PEOPLE, axis=0)
    else:
        partition = pd.DataFrame({"all": clients["size"]})
    partition.insert(0, "client", members)

    strategy = strategy_class(config.strategy)
    kinds = map(client_class, dict.fromkeys(config.kinds))
    summary = {
        "format": FORMAT,
        "kind": Run.kind,
        "metric": folds.first.metric,
        **summarise(clients),
        **defined(outcome.facts),
        "seconds": outcome.seconds,
        "members": members,
        "sites": folds.split.scored_sites is not None,
        "deployed": folds.first.is_deployed,
        "groups": list(folds.split.schema.group_names),
        "favourable": None if (good := folds.split.schema.favourable) is None else classes[good],
        "explanation": (getdoc(strategy) or "").partition("\n")[0] if strategy.__doc__ else "",
        "yardstick": strategy.is_baseline or strategy.pools_data,
        "rewards_online": strategy.rewards_online,
        **defined(chance_level(folds.first.task, folds.split.scored.y)),
        "untrained": folds.untrained.score,
        "held_out": folds.split.held_out,
        "privacy": privacy_figures(config, budgets(config)),
        "disclosure": outcome.disclosure,
        "model": folds.first.model_name,
        "rounds": config.rounds,
        "options": changed_options(config),
        "cautions": [*folds.split.cautions, *outcome.cautions, *_unmeasured(folds, outcome)],
        "notes": [*folds.split.notes, *outcome.notes, *(note for kind in kinds for note in kind.explain(clients))],
        "versions": {"python": python_version()} | {n: version(n) for n in ("fedfair", "flwr", "torch", "numpy")},
    }
    numbered = [_with_names(table, summary) for table in (groups, leaving)]
    run = Run(folder, summary, asked.to_toml(), clients, rounds, partition, *numbered)
    _write_models(folder / "models", folds, outcome)
    if config.final:
        _write_models(folder / "final", *repeats.on_every_row())
    run.write_report()
    run.save()
    return run


def _clients(config: RunConfig, folds: Folds, outcome: Outcome, baseline: Outcome | None) -> pd.DataFrame:
    history, shards = outcome.history, folds.split.shards
    scores = np.array([evaluation.score for evaluation in outcome.evaluations])
    alone = np.nan if baseline is None else np.array([evaluation.score for evaluation in baseline.evaluations])
    columns = {
        "size": [shard.size for shard in shards],
        "value": history.mean("value"),
        "standalone": alone,
        "score": scores,
        "tuned": outcome.tuned,
        "seen": scores + outcome.seen_above,
        "online": history.mean("score") if config.eval_every else np.nan,
        "gain": scores - alone,
        "share": history.mean("share"),
        "staleness": history.mean("staleness"),
        "noise": [shard.noise for shard in shards],
    }
    parts = [pd.DataFrame(columns | outcome.audit), folds.contributions, _further(outcome.evaluations)]
    if baseline is not None:
        parts += [_further(baseline.evaluations).add_prefix("standalone_")]
        parts += [gain_columns(folds.split, folds.first.task, outcome.evaluations, baseline.evaluations)]
    return pd.concat(parts, axis=1).assign(**{name: history.last(name) for name in history.reported})


def _unmeasured(folds: Folds, outcome: Outcome) -> list[str]:
    rows, schema = folds.split.scored, folds.split.schema
    if not schema.group_names:
        return []
    decisions = max(outcome.evaluations, key=lambda each: each.score).decisions
    cells = tally(np.asarray(decisions == schema.favourable, float), rows.y == schema.favourable, rows.groups)
    return groups_left_out(cells, schema.group_names, schema.privileged, folds.first.task.config.metric)


def _with_names(table: pd.DataFrame, summary: dict[str, Any]) -> pd.DataFrame:
    """`table`, whose clients and groups are numbers, with their names first and the numbers kept as `*_id`."""
    if table.empty:
        return pd.DataFrame()
    numbered = {column: summary[names] for column, names in NAMED_COLUMNS.items() if column in table}
    names = pd.DataFrame({column: [names[number] for number in table[column]] for column, names in numbered.items()})
    return names.join(table.rename(columns={column: f"{column}_id" for column in numbered}))


def _further(evaluations: list[Evaluation]) -> pd.DataFrame:
    return pd.DataFrame([evaluation.further for evaluation in evaluations])


def _write_models(folder: Path, folds: Folds, outcome: Outcome) -> None:
    folder.mkdir(exist_ok=True)
    saved, content, layers = None, BytesIO(), ""
    for client, (member, model) in enumerate(zip(folds.split.members, outcome.models, strict=True)):
        if model is not saved:
            tensors, layers = folds.first.saved_model(saved := model)
            torch.save(tensors, content := BytesIO())
        with writing(folder / model_file(client, member)) as stream:
            stream.write(content.getbuffer())
    write_text(folder / "network.txt", layers + "\n")
    write_json(folder / "inputs.json", folds.split.inputs)
