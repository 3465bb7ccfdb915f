"""Playing one strategy's rounds, and scoring the models that the clients hold."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from fedfair.api.arena import Arena
from fedfair.config.run import RunConfig
from fedfair.errors import blaming
from fedfair.federation import Decision, Round, Strategy
from fedfair.federation.grid import LocalGrid
from fedfair.plugins import short_name
from fedfair.results.audit import Audit
from fedfair.results.history import History
from fedfair.results.scoring import Grade
from fedfair.vectors import Floats, Vector


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each round."""

    config: RunConfig
    round: int
    metric: str
    scores: Sequence[float] | None
    """Each client's score, if this round was scored."""
    without: str | None = None
    """The member left out, if this round belongs to a repeat that `leave` asked for."""
    rounds_done: int = 0
    rounds_total: int = 0
    """These two count over the whole job, baselines included."""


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
    tuned: list[float]
    models: list[Vector]
    facts: dict[str, Any]
    notes: list[str]
    seconds: float
    audit: dict[str, Floats] = field(default_factory=dict)
    baseline: Baseline | None = None
    """The baseline, if this play trained it."""


def rounds_of(strategy: Strategy, grid: LocalGrid) -> Iterator[tuple[Round, Decision]]:
    """Play the rounds one by one."""
    config = strategy.federation.config
    for number in range(1, config.rounds + 1):
        with _blaming(config, number):
            strategy.play(number, grid)
        assert strategy.last is not None
        yield strategy.last


def play(arena: Arena, config: RunConfig, on_round: Callable[[Progress], None], *, listed: bool = True) -> Outcome:
    """Run every round, and score the final models. A play that is only the baseline is not `listed`, and does less."""
    began = perf_counter()
    strategy = arena.strategy(config)
    grid = arena.grid(config, pooled=strategy.pools_data)
    history, audit = History(config.rounds, config.clients), Audit(config.rounds, config.clients)
    watches_alone = strategy.needs_standalone and config.standalone
    for round_, decision in rounds_of(strategy, grid):
        number, curve = round_.number, None
        with _blaming(config, number):
            history.record(round_, decision)
        if listed:
            audit.record(round_)
        del round_, decision  # or two rounds' updates would be in memory at once
        if config.eval_every and (number % config.eval_every == 0 or number == config.rounds):
            curve = arena.curve_point(number, strategy.held)
        if curve is not None:
            history.put("score", number, curve)
            if watches_alone:
                history.put("standalone", number, arena.curve_point(number, strategy.alone) or np.nan)
        on_round(Progress(config, number, arena.metric, curve))

    def graded(models: list[Vector], column: str) -> list[Grade]:
        grades = arena.grade(models)
        if not config.eval_every:
            history.put(column, config.rounds, [grade.score for grade in grades])
        return grades

    grades, baseline = graded(strategy.held, "score"), None
    if config.strategy == "standalone":
        baseline = Baseline(history.columns["score"], grades)
    elif watches_alone:
        baseline = Baseline(history.columns["standalone"], graded(strategy.alone, "standalone"))
    tuned = [np.nan] * config.clients
    if listed and config.tune:
        own = arena.grid(config) if strategy.pools_data else grid
        tuned = [grade.score for grade in arena.grade(strategy.finish(config.rounds, own))]
    seconds = perf_counter() - began
    return Outcome(
        history, grades, tuned, strategy.held, strategy.facts, strategy.notes, seconds, audit.columns(), baseline
    )


def _blaming(config: RunConfig, number: int) -> AbstractContextManager[None]:
    return blaming(f"The strategy {short_name(config.strategy)} failed in round {number}")
