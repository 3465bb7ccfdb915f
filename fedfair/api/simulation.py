"""Playing one strategy's rounds, and scoring the models that the clients hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from fedfair.api.arena import Arena
from fedfair.config.run import RunConfig
from fedfair.errors import blaming
from fedfair.plugins import short_name
from fedfair.results.history import History
from fedfair.results.scoring import Grade
from fedfair.vectors import Vector


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each round."""

    config: RunConfig
    round: int
    metric: str
    scores: Sequence[float] | None
    """Each client's score, if this round was scored."""
    rounds_done: int = 0
    rounds_total: int = 0
    """These two count over the whole job, baselines included."""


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

    @property
    def scores(self) -> pd.DataFrame:
        """One row a client: `score`, a table's further scores, and `tuned`."""
        rows = [{"score": grade.score} | grade.further for grade in self.grades]
        return pd.DataFrame(rows).assign(tuned=self.tuned or np.nan)


def play(arena: Arena, config: RunConfig, on_round: Callable[[Progress], None], *, tune: bool = True) -> Outcome:
    """Run every round, then score the final models and, if asked, the tuned ones."""
    began = perf_counter()
    strategy = arena.strategy(config)
    grid = arena.grid(config, pooled=strategy.pools_data)
    history = History(config.rounds, config.clients)
    for number in range(1, config.rounds + 1):
        with blaming(f"The strategy {short_name(config.strategy)} failed in round {number}"):
            history.record(*strategy.play(number, grid))
        due = config.eval_every and (number % config.eval_every == 0 or number == config.rounds)
        if (curve := arena.curve_point(number, strategy.held) if due else None) is not None:
            history.put("score", number, curve)
        on_round(Progress(config, number, arena.metric, curve))
    grades = arena.grade(strategy.held)
    if not config.eval_every:
        history.put("score", config.rounds, [grade.score for grade in grades])
    tuned = []
    if tune:
        own = arena.grid(config) if strategy.pools_data else grid
        tuned = [grade.score for grade in arena.grade(strategy.finish(config.rounds, own))]
    return Outcome(history, grades, tuned, strategy.held, strategy.facts, strategy.notes, perf_counter() - began)
