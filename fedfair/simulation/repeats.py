"""The same run again with one thing changed: without a member, with everyone honest, with each alone, on all rows."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from fedfair.config.run import RunConfig
from fedfair.data.dataset import FEWEST_PEOPLE
from fedfair.errors import InputError, unknown
from fedfair.metrics.gains import paired
from fedfair.simulation.components import budgets, strategy_class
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


def repeat_count(config: RunConfig) -> int:
    """How many trainings a run needs beside its own and the shared baseline."""
    has_own_baseline = config.standalone and bool(strategy_class(config.strategy).own_baseline)
    return leaver_count(config) + has_own_baseline + bool(_deviators(config)) + config.final + _prices_privacy(config)


@dataclass(frozen=True)
class Repeats:
    """The repeats of the run in `folder`."""

    folds: Folds
    config: RunConfig
    folder: Path
    on_round: Callback

    def baseline(self, usual: Outcome | None) -> Outcome | None:
        """For each client, the better of the usual baseline and the strategy's own."""
        spec = strategy_class(self.config.strategy).own_baseline
        if usual is None or not spec:
            return usual
        config = self.config.model_copy(update={"strategy": spec, "epsilon": ()})  # at home, no noise is needed
        own = self._trained("own", self.folds.with_settings(self.config, epsilon=()), config)
        best = [max(pair, key=lambda each: each.score) for pair in zip(own.evaluations, usual.evaluations, strict=True)]
        own.history.put("score", self.config.rounds, [each.score for each in best])
        return replace(own, evaluations=best)

    def leaving(self, outcome: Outcome) -> pd.DataFrame:
        """leaving.csv, with clients as numbers: each other client's score without the leaver, and the change in it."""
        folds, lines = self.folds, []
        sites = folds.split.scored_sites
        for leaver in leavers(folds.first, self.config):
            counted = None if sites is None else (sites != leaver).astype(float)  # its held-out rows leave with it
            if counted is not None and counted.sum() < FEWEST_PEOPLE:
                continue
            repeat = self._trained(f"without-{leaver}", folds, self.config, leaver)
            for client, both in enumerate(zip(repeat.evaluations, outcome.evaluations, strict=True)):
                if client != leaver:
                    without, together = (each.within(counted, folds.first.task, folds.split.scored.y) for each in both)
                    lines.append((leaver, client, without.score, *paired(without, together)))
        return pd.DataFrame(lines, columns=["leaver", "client", "score", "change", "change_error"])

    def deviations(self, outcome: Outcome) -> pd.DataFrame:
        """For clients.csv: what each deviating member would score if all were honest, and what it got over that."""
        config = self.config
        if not (deviators := _deviators(config)):
            return pd.DataFrame()
        members = config.clients - config.identities + 1
        plain = config.model_copy(update={"mix": (), "identities": 1, "clients": members, "eval_every": 0})
        honest = self._trained("honest", self.folds.with_settings(config, identities=1), plain).evaluations
        rows = {}
        for member in deviators:
            own = [member, *range(members, config.clients)] if member == config.poser else [member]
            best = max((outcome.evaluations[client] for client in own), key=lambda each: each.score)
            rows[member] = honest[member].score, *paired(best, honest[member])
        return pd.DataFrame.from_dict(rows, "index", columns=["honest_score", "deviation", "deviation_error"])

    def privacy_costs(self, outcome: Outcome) -> pd.DataFrame:
        """For clients.csv: each one's ε as spent, and its value and score in the run where nobody adds noise."""
        if not any(spent := budgets(self.config)):
            return pd.DataFrame()
        table = pd.DataFrame({"epsilon": [each.epsilon for each in spent if each]})
        if not _prices_privacy(self.config):
            return table
        config = self.config.model_copy(update={"epsilon": (), "eval_every": 0})
        plain = self._trained("plain", self.folds.with_settings(self.config, epsilon=()), config)
        costs = [
            before.score - after.score for before, after in zip(plain.evaluations, outcome.evaluations, strict=True)
        ]
        return table.assign(value_without_privacy=plain.history.mean("value"), privacy_cost=costs)

    def on_every_row(self) -> tuple[Folds, Outcome]:
        """The run in which no row is kept from the clients."""
        folds = self.folds.on_every_row(self.config)
        return folds, self._trained("final", folds, self.config.model_copy(update={"eval_every": 0}))

    def _trained(self, name: str, folds: Folds, config: RunConfig, without: int | None = None) -> Outcome:
        saved = self.folder / f"checkpoint-{name}.npz"
        return folds.pooled(
            [train(each, config, saved, self.on_round, full=False, without=without) for each in folds.setups]
        )


def _prices_privacy(config: RunConfig) -> bool:
    return bool(config.epsilon) and config.standalone and not strategy_class(config.strategy).is_baseline


def _deviators(config: RunConfig) -> list[int]:
    if not config.against_honesty or strategy_class(config.strategy).is_baseline:
        return []
    deviators = {client for client, kind in enumerate(config.mix) if kind != config.client}
    return sorted(deviators | {config.poser} if config.identities > 1 else deviators)
