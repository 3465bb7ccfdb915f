"""What happens to the others if one member leaves: the same run again, without it."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from fedfair.api.arena import Arena
from fedfair.api.parts import strategy_class
from fedfair.api.simulation import Outcome, rounds_of
from fedfair.config.run import RunConfig
from fedfair.errors import InputError, unknown
from fedfair.results.checkpoints import Checkpoint
from fedfair.results.gains import paired
from fedfair.results.progress import Callback, Progress


def leaver_count(config: RunConfig) -> int:
    """How many times the run is repeated. A strategy with no federation to leave is not."""
    if config.strategy == "standalone" or strategy_class(config.strategy).pools_data:
        return 0
    return config.clients if config.leave == ("all",) else len(set(config.leave))


def leavers(arena: Arena, config: RunConfig) -> list[int]:
    """The clients that the setting `leave` names, whatever their letter case."""
    names = [shard.name for shard in arena.split.shards]
    if config.leave and len(names) == 1:
        raise InputError("If the only client leaves, no other is left to ask about. Leave out --leave.")
    numbers = {name.casefold(): number for number, name in enumerate(names)}
    chosen = set()
    for name in names if config.leave == ("all",) else config.leave:
        if name.casefold() not in numbers:
            raise unknown("member", name, names)
        chosen.add(names.index(name) if name in names else numbers[name.casefold()])
    return sorted(chosen) if leaver_count(config) else []


def leaving_table(arena: Arena, config: RunConfig, outcome: Outcome, folder: Path, on_round: Callback) -> pd.DataFrame:
    """leaving.csv, with clients as numbers: each other client's score without the leaver, and the change in it."""
    lines = []
    for leaver in leavers(arena, config):
        staying = [client for client in range(config.clients) if client != leaver]
        whole = arena.strategy(config)
        smaller = replace(
            whole.federation,
            config=config.model_copy(update={"clients": len(staying)}),
            names=[whole.federation.names[client] for client in staying],
        )
        strategy, name = type(whole)(smaller, whole.options), whole.federation.names[leaver]
        with arena.grid(config) as grid:
            grid.remove(leaver)
            checkpoint = Checkpoint(folder / f"checkpoint-without-{leaver}.npz", strategy, grid)
            for round_, _ in rounds_of(strategy, grid, checkpoint):
                on_round(Progress(config, round_.number, arena.metric, without=name))
        sites = arena.split.scored_sites  # a site that leaves takes its held-out rows along
        weights = arena.task.weights(arena.split.scored.y, None if sites is None else (sites != leaver).astype(float))
        for client, grade in zip(staying, arena.grade(strategy.held), strict=True):
            score = replace(grade, weights=weights).score
            lines.append((leaver, client, score, *paired(grade, outcome.grades[client], weights)))
    return pd.DataFrame(lines, columns=["leaver", "client", "score", "change", "change_error"])
