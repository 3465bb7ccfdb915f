"""Playing one strategy's rounds, and scoring the models that the clients hold."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fedfair.api.arena import Arena
from fedfair.config.run import RunConfig
from fedfair.errors import blaming
from fedfair.federation import Decision, Round, Strategy
from fedfair.federation.grid import LocalGrid
from fedfair.plugins import short_name
from fedfair.results.audit import Audit
from fedfair.results.checkpoints import Checkpoint
from fedfair.results.history import History
from fedfair.results.progress import Callback, Progress
from fedfair.results.scoring import Grade
from fedfair.vectors import Floats, Vector


@dataclass(frozen=True)
class Baseline:
    """How the clients fare alone."""

    curves: Floats
    """Rounds × clients: their scores, where any were taken."""
    grades: list[Grade]


@dataclass(frozen=True)
class Outcome:
    """One strategy's play, before it is set against the baseline."""

    history: History
    grades: list[Grade]
    tuned: Floats
    models: list[Vector]
    facts: dict[str, Any]
    notes: list[str]
    seconds: float
    audit: dict[str, Floats]
    baseline: Baseline | None
    """The baseline, if this play trained it."""


def rounds_of(strategy: Strategy, grid: LocalGrid, checkpoint: Checkpoint) -> Iterator[tuple[Round, Decision]]:
    """Play the rounds that are left, one by one. A round is saved once the caller has dealt with it."""
    config = strategy.federation.config

    def played(number: int) -> tuple[Round, Decision]:
        with _blaming(config, number):
            return strategy.play(number, grid)

    for number in range(checkpoint.restore() + 1, config.rounds + 1):
        yield played(number)
        checkpoint.after(number)


def play(arena: Arena, config: RunConfig, saved: Path, on_round: Callback, *, listed: bool = True) -> Outcome:
    """Run every round, and score the final models. A play that is only the baseline is not `listed`, and does less."""
    strategy = arena.strategy(config)
    history, audit = History(config.rounds, config.clients), Audit(config.rounds, config.clients)
    watches_alone = strategy.needs_standalone and config.standalone
    tuned: dict[int, Vector] = {}
    with arena.grid(config, pooled=strategy.pools_data) as grid:
        checkpoint = Checkpoint(saved, strategy, grid, history, audit)
        for round_, decision in rounds_of(strategy, grid, checkpoint):
            number, curve = round_.number, None
            with _blaming(config, number):
                history.record(round_, decision)
            del decision  # rewards and updates are large: each goes as soon as it can
            if listed:
                audit.record(round_)
            del round_
            if config.eval_every and (number % config.eval_every == 0 or number == config.rounds):
                curve = arena.curve_point(number, strategy.held)
            if curve is not None:
                history.put("score", number, curve)
                if watches_alone:
                    history.put("standalone", number, arena.curve_point(number, strategy.alone) or np.nan)
            values, shares = (history.columns[name][number - 1].tolist() for name in ("value", "share"))
            on_round(Progress(config, number, arena.metric, curve, values, shares))
        if listed and config.tune:
            with arena.grid(config) if strategy.pools_data else nullcontext(grid) as own:
                tuned = strategy.finish(config.rounds, own)

    def graded(models: list[Vector], column: str) -> list[Grade]:
        grades = arena.grade(models)
        if not config.eval_every:
            history.put(column, config.rounds, [grade.score for grade in grades])
        return grades

    tuned_scores = np.full(config.clients, np.nan)
    tuned_scores[list(tuned)] = [grade.score for grade in arena.grade(list(tuned.values()))]
    grades, baseline = graded(strategy.held, "score"), None
    if config.strategy == "standalone":
        baseline = Baseline(history.columns["score"], grades)
    elif watches_alone:
        baseline = Baseline(history.columns["standalone"], graded(strategy.alone, "standalone"))
    said = strategy.facts, strategy.notes
    return Outcome(history, grades, tuned_scores, strategy.held, *said, checkpoint.seconds, audit.columns(), baseline)


def _blaming(config: RunConfig, number: int) -> AbstractContextManager[None]:
    return blaming(f"The strategy {short_name(config.strategy)} failed in round {number}")
