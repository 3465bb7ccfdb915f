"""Repeated splits. Each holds out other rows, and together they score every row once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples
from fedfair.data.holding_out import EVERY_ROW
from fedfair.data.identities import posing, with_identities
from fedfair.data.tables.spelling import listing
from fedfair.errors import InputError
from fedfair.metrics.scores import Evaluation, decision_scores
from fedfair.plugins import short_name
from fedfair.simulation.components import can_serve, strategy_class
from fedfair.simulation.contributions import contribution_columns
from fedfair.simulation.loop import Outcome
from fedfair.simulation.plans import Plan
from fedfair.simulation.setup import LinearSetup, Setup
from fedfair.training.machine import Workers
from fedfair.training.tasks import task_class
from fedfair.valuation.solutions import MOST_PLAYERS

_UNSTEADY_SHARE, _UNSTEADY_SCORE = 0.5, 0.05


class Folds:
    """The setups of one plan; usually just one. The first gives the saved models, values and curves."""

    def __init__(self, setups: Sequence[Setup], usual: Folds | None = None, plan: Plan | None = None) -> None:
        self.setups = setups
        self._usual, self._plan = usual, plan
        self.first = first = setups[0]
        self.split = first.split
        """The first's split, with the scored rows of all, but not their inputs."""
        if len(setups) > 1:
            splits = [setup.split for setup in setups]
            self.split = replace(
                first.split,
                scored=Examples.join([replace(each.scored, x=each.scored.x[:, :0].ravel()) for each in splits]),
                scored_sites=np.concatenate([np.asarray(each.scored_sites) for each in splits]),
            )
        self.weights = first.task.weights(self.split.scored.y)

    @classmethod
    def of(cls, plan: Plan, pool: Workers, numbers: Sequence[int] = ()) -> Self:
        """Divide the plan's data, and build its model."""
        config, schema = plan.configs[0], plan.dataset.schema
        task = task_class(schema)(schema, config)
        splits = [posing(task.divide(plan.dataset, fold), config) for fold in numbers or range(config.folds)]
        return cls([Setup(data, with_identities(config), pool, fold) for fold, data in enumerate(splits)], plan=plan)

    def serving(self, config: RunConfig) -> Folds:
        """These folds, with the kind of model that the config's strategy gives out."""
        if strategy_class(config.strategy).trains:
            return self
        if not can_serve(config, self.split.schema):
            raise InputError(
                f"{short_name(config.strategy)} needs all of each member's rows at once, so no stream or game, no "
                f"acquiring clients, and at most {MOST_PLAYERS} members. Choose another --strategy."
            )
        return self._linear

    @cached_property
    def _linear(self) -> Folds:
        return Folds(list(map(LinearSetup, self.setups)), self, self._plan)

    def with_settings(self, config: RunConfig, **changed: Any) -> Folds:
        """The folds of the same plan, but for some settings."""
        if self._plan is None or all(getattr(config, key) == value for key, value in changed.items()):
            return self
        plain = self._plan.configs[0].model_copy(update=changed)
        return Folds.of(replace(self._plan, configs=[plain]), self.first.threads).serving(config)

    def on_every_row(self, config: RunConfig) -> Folds:
        """One fold, in which the clients have the held-out rows too."""
        assert self._plan is not None
        return Folds.of(self._plan, self.first.threads, [EVERY_ROW]).serving(config)

    @cached_property
    def digest(self) -> str:
        """What tells a resumed run that its data is still the same."""
        return self.first.split.digest(self.first.trainer.initial)

    @cached_property
    def untrained(self) -> Evaluation:
        """How the first model does."""
        return self._joined([setup.evaluate([setup.initial])[0] for setup in self.setups])

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """What each client's rows are worth, whatever the strategy."""
        if self._usual is not None:
            return self._usual.contributions
        return contribution_columns(self.setups, self.first.task.config, self.first.threads)

    def pooled(self, outcomes: Sequence[Outcome]) -> Outcome:
        """The first outcome, with each client judged on the held-out rows of all."""
        if len(outcomes) == 1:
            return outcomes[0]
        return replace(
            outcomes[0],
            evaluations=[self._joined(parts) for parts in zip(*(each.evaluations for each in outcomes), strict=True)],
            tuned=pd.DataFrame([each.tuned for each in outcomes]).mean().to_numpy(),
            seen_above=np.mean([each.seen_above for each in outcomes], axis=0),
            seconds=sum(each.seconds for each in outcomes),
            cautions=self._unsteady(outcomes),
        )

    def _unsteady(self, outcomes: Sequence[Outcome]) -> list[str]:
        """Whose reward differs so much between folds that the one saved model does not stand for its scores."""
        shares = np.array([each.history.mean("share") for each in outcomes])
        scores = np.array([[own.score for own in each.evaluations] for each in outcomes])
        behind = scores.max(axis=1, keepdims=True) - scores
        is_unsteady = (np.ptp(shares, axis=0) > _UNSTEADY_SHARE) & (np.ptp(behind, axis=0) > _UNSTEADY_SCORE)
        if not (names := [shard.name for shard in compress(self.split.shards, is_unsteady)]):
            return []
        return [
            f"The reward of {listing(names)} changes much with the rows that are held out. Scores are means over "
            f"{len(outcomes)} folds, and the saved model is from one, so it may be clearly better or worse."
        ]

    def _joined(self, parts: Sequence[Evaluation]) -> Evaluation:
        if len(parts) == 1:
            return parts[0]
        decisions, further = np.concatenate([np.asarray(part.decisions) for part in parts]), {}
        if self.split.further_scores:  # two models' logits cannot be ranked together, so AUC and calibration are means
            further = {name: pd.Series([part.further[name] for part in parts]).mean() for name in parts[0].further}
            further |= decision_scores(decisions, self.split.scored, self.split.schema, self.first.task.config.metric)
        if (task := self.first.task).measure:
            answers = np.concatenate([np.asarray(part.answers) for part in parts])
            return Evaluation(task.points(answers, self.split.scored.y), further, decisions, None, answers)
        points: Any = np.concatenate([part.points for part in parts])
        return Evaluation(points, further, decisions, self.weights)


def as_trained(config: RunConfig) -> RunConfig:
    """What the rounds run with: a client for each identity; and where nobody trains, one round that nobody misses."""
    config = with_identities(config)
    if strategy_class(config.strategy).trains:
        return config
    return config.model_copy(
        update={
            "rounds": 1,
            "drop_out": 0.0,
            "participation": 1.0,
            "tune": False,
            "eval_every": min(1, config.eval_every),
        }
    )
