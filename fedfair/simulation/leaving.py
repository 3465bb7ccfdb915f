"""What happens to the others if one member leaves: the same run again, without it."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from fedfair.config.run import RunConfig
from fedfair.data.dataset import FEWEST_PEOPLE
from fedfair.errors import InputError, unknown
from fedfair.metrics.gains import paired
from fedfair.simulation.components import strategy_class
from fedfair.simulation.folds import Folds
from fedfair.simulation.loop import Outcome, train
from fedfair.simulation.progress import Callback
from fedfair.simulation.setup import Setup


def leaver_count(config: RunConfig) -> int:
    """How many times the run is repeated. A strategy with no federation to leave is not."""
    strategy = strategy_class(config.strategy)
    if strategy.is_baseline or strategy.pools_data:
        return 0
    return config.clients if config.leave == ("all",) else len(set(config.leave))


def leavers(setup: Setup, config: RunConfig) -> list[int]:
    """The clients that the setting `leave` names, whatever their letter case."""
    names = [shard.name for shard in setup.split.shards]
    if config.leave and len(names) == 1:
        raise InputError("If the only client leaves, no other is left to ask about. Leave out --leave.")
    numbers = {name.casefold(): number for number, name in enumerate(names)}
    chosen = set()
    for name in names if config.leave == ("all",) else config.leave:
        if name.casefold() not in numbers:
            raise unknown("member", name, names)
        chosen.add(names.index(name) if name in names else numbers[name.casefold()])
    return sorted(chosen) if leaver_count(config) else []


def leaving_table(folds: Folds, config: RunConfig, outcome: Outcome, folder: Path, on_round: Callback) -> pd.DataFrame:
    """leaving.csv, with clients as numbers: each other client's score without the leaver, and the change in it."""
    lines, sites = [], folds.split.scored_sites
    for leaver in leavers(folds.first, config):
        counted = None if sites is None else (sites != leaver).astype(float)  # its held-out rows leave with it
        if counted is not None and counted.sum() < FEWEST_PEOPLE:
            continue
        weights = folds.first.task.weights(folds.split.scored.y, counted)
        saved = folder / f"checkpoint-without-{leaver}.npz"
        repeat = folds.pooled(
            [train(each, config, saved, on_round, full=False, without=leaver) for each in folds.setups]
        )
        for client, (without, together) in enumerate(zip(repeat.evaluations, outcome.evaluations, strict=True)):
            if client != leaver:
                score = replace(without, weights=weights).score
                lines.append((leaver, client, score, *paired(without, together, weights)))
    return pd.DataFrame(lines, columns=["leaver", "client", "score", "change", "change_error"])
