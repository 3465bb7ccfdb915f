"""Training under one strategy, round by round, and scoring the models that the clients hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fedfair.config.run import RunConfig
from fedfair.errors import blaming
from fedfair.federation.disclosure import disclosure
from fedfair.federation.server import Server
from fedfair.flower.adapter import Adapter
from fedfair.flower.grid import LocalGrid
from fedfair.metrics.scores import Evaluation
from fedfair.plugins import short_name
from fedfair.simulation.audit import Audit
from fedfair.simulation.checkpoints import Checkpoint
from fedfair.simulation.history import BestSeen, History
from fedfair.simulation.progress import Callback, Progress
from fedfair.simulation.setup import Setup
from fedfair.vectors import Floats, Vector

_MOST_GLANCED = 100


@dataclass(frozen=True)
class Outcome:
    """What one training gave, before it is set against the baseline."""

    history: History
    evaluations: list[Evaluation]
    tuned: Floats
    seen_above: Floats
    """By how much the best model that each was ever sent scores above its last."""
    models: list[Vector]
    facts: dict[str, Any]
    notes: list[str]
    seconds: float
    audit: dict[str, Floats]
    disclosure: list[list[str]] = field(default_factory=list)
    cautions: Sequence[str] = ()


def train(
    setup: Setup, config: RunConfig, saved: Path, on_round: Callback, *, full: bool = True, without: int | None = None
) -> Outcome:
    """Run the rounds that the checkpoint `saved` does not hold yet, and score the final models.

    A training that is not `full`, such as the baseline's, skips the audit and tuning. One `without` a member also
    skips the learning curves.
    """
    strategy = setup.strategy(config, without)
    adapter = Adapter(server := Server(strategy))
    history, audit = History(config.rounds, config.clients), Audit(config.rounds, config.clients)
    seen = BestSeen(setup.initial, config.clients)
    leaver = None if without is None else strategy.federation.names[without]
    curve_every = config.eval_every if leaver is None else 0
    with setup.grid(config, pooled=strategy.pools_data) as grid:
        checkpoint = Checkpoint(
            saved.with_stem(f"{saved.stem}-fold-{setup.fold}") if setup.fold else saved,
            server,
            grid if isinstance(grid, LocalGrid) else None,
            history=history,
            audit=audit,
            seen=seen,
        )
        for number in range(checkpoint.restore() + 1, config.rounds + 1):
            with blaming(f"The strategy {short_name(config.strategy)} failed in round {number}"):
                adapter.aggregate_train(number, adapter.send_round(number, grid))
                round_, decision = adapter.take_round()
                history.record(round_, decision)
            del decision  # rewards and updates are large: each goes as soon as it can
            if full and strategy.trains:
                audit.record(round_)
            del round_
            if isinstance(grid, LocalGrid):
                grid.commit(server.accepted)
            is_scored = curve_every and (number % curve_every == 0 or number == config.rounds)
            if scores := setup.curve_point(number, strategy.held) if is_scored else None:
                history.put("score", number, scores)
            if full and curve_every and (is_scored or config.clients <= _MOST_GLANCED):
                seen.record(strategy.held, scores if scores and curve_every == 1 else setup.glance(strategy.held))
            values, shares = (history.columns[name][number - 1].tolist() for name in ("value", "share"))
            final = [each.score for each in setup.evaluate(strategy.held)] if number == config.rounds else None
            on_round(Progress(config, number, setup.metric, scores, values, shares, leaver, final, setup.fold))
            checkpoint.after(number)
        evaluations = setup.evaluate(strategy.held)
        tuned: dict[int, Vector] = {}
        if full and config.tune and strategy.pools_data:
            with setup.grid(config) as apart:  # fresh clients, each with its own data again
                tuned = Adapter(Server(strategy)).tune(apart)
        elif full and config.tune:
            tuned = adapter.tune(grid)
    seen_above = np.full(config.clients, np.nan)
    if full and (curve_every or config.rounds == 1):
        best = setup.evaluate(seen.models if config.rounds > 1 else strategy.held)
        seen_above = np.maximum([own.score - last.score for own, last in zip(best, evaluations, strict=True)], 0)
    tuned_scores = np.full(config.clients, np.nan)
    tuned_scores[list(tuned)] = [evaluation.score for evaluation in setup.evaluate(list(tuned.values()))]
    if not curve_every:
        history.put("score", config.rounds, [evaluation.score for evaluation in evaluations])
    return Outcome(
        history=history,
        evaluations=evaluations,
        tuned=tuned_scores,
        seen_above=seen_above,
        models=strategy.held,
        facts=strategy.facts,
        notes=strategy.notes,
        seconds=checkpoint.seconds,
        audit=audit.columns(),
        disclosure=disclosure(strategy, sends_baseline=setup.is_deployed and config.standalone),
    )
