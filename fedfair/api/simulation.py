"""Playing one strategy's rounds, and scoring the models that the clients hold."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from fedfair.api.planning import client_class, options_of, strategy_class
from fedfair.clients.base import Site
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Dataset, Examples
from fedfair.data.split import split, stream_slice
from fedfair.errors import InputError, RunError, described
from fedfair.federation import Federation, Strategy
from fedfair.federation.client_app import client_app
from fedfair.federation.grid import LocalGrid
from fedfair.models.building import build
from fedfair.plugins import short_name
from fedfair.results.history import History
from fedfair.results.scoring import accuracy, table_scores
from fedfair.training.optimiser import Optimiser
from fedfair.training.predictions import Examiner
from fedfair.training.trainer import Trainer
from fedfair.vectors import Floats, Vector

_CURVE_ROWS = 1_000


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each round."""

    config: RunConfig
    round: int
    scores: Sequence[float] | None
    """Each client's accuracy, if this round was scored."""
    rounds_done: int = 0
    rounds_total: int = 0
    """These two count over the whole job, baselines included."""


@dataclass(frozen=True)
class Outcome:
    """One strategy's play, before it is set against the baseline."""

    history: History
    scores: pd.DataFrame
    """One row a client: `score`, `tuned`, and a table's further scores."""
    models: list[Vector]
    facts: dict[str, Any]
    notes: list[str]
    seconds: float


class Arena:
    """What the strategies of a plan share: the split, the first model, and the scorers."""

    def __init__(self, dataset: Dataset, config: RunConfig, pool: Executor) -> None:
        self.split = data = split(dataset, config)
        shape = data.test.x.shape[1:]
        network = build(config.model, shape, len(data.schema.classes), config.seed)
        self.trainer = Trainer(network, shape, Optimiser(config.optimizer, config.momentum), config.device)
        self._pool = pool
        scored = data.test if config.score_on == "test" else data.validation

        def grade(logits: Floats) -> dict[str, float]:
            further = table_scores(logits, scored, data.schema, config.metric) if dataset.is_table else {}
            return {"score": accuracy(logits, scored)} | further

        self._final = Examiner(self.trainer, pool, scored.x, grade)
        self._curve = self._accuracy_on(scored[:_CURVE_ROWS])

    def strategy(self, config: RunConfig) -> Strategy:
        """The strategy that `config` names, ready for its first round."""
        names = [shard.name for shard in self.split.shards]
        validate = self._accuracy_on(self.split.validation)
        federation = Federation(config, names, self.trainer.initial, self.trainer.tensor_sizes, validate)
        kind = strategy_class(config.strategy)
        with _blaming(config, "before the first round"):
            return kind(federation, options_of(kind, config.strategy, config))

    def grid(self, config: RunConfig) -> LocalGrid:
        """Fresh clients of the kind that `config` names."""
        kind = client_class(config.client)
        options = options_of(kind, config.client, config)
        sites = [
            Site(client, shard, self.split.schema, self.trainer, config, options)
            for client, shard in enumerate(self.split.shards)
        ]
        return LocalGrid(client_app(kind, sites.__getitem__), len(sites), self._pool)

    def play(self, config: RunConfig, on_round: Callable[[Progress], None], *, tune: bool = True) -> Outcome:
        """Run every round, then score the final models and, if asked, the tuned ones."""
        began = perf_counter()
        strategy, grid = self.strategy(config), self.grid(config)
        history = History(config.rounds, config.clients)
        for number in range(1, config.rounds + 1):
            with _blaming(config, f"in round {number}"):
                history.record(*strategy.play(number, grid))
            if (curve := self._curve_point(config, number, strategy.held)) is not None:
                history.put("score", number, curve)
            on_round(Progress(config, number, curve))
        scores = pd.DataFrame(self._final(strategy.held))
        tuned = self._final(strategy.finish(config.rounds, grid)) if tune else []
        scores["tuned"] = [grade["score"] for grade in tuned] or np.nan
        if not config.eval_every:
            history.put("score", config.rounds, scores["score"])
        return Outcome(history, scores, strategy.held, strategy.facts, strategy.notes, perf_counter() - began)

    def _curve_point(self, config: RunConfig, number: int, models: list[Vector]) -> list[float] | None:
        if not config.eval_every or (number % config.eval_every and number < config.rounds):
            return None
        if not (slices := config.stream.slices):
            return self._curve(models)
        coming = Examples.join([stream_slice(rows, number + 1, slices) for rows in self.split.clean])
        return self._accuracy_on(coming)(models) if len(coming) else None

    def _accuracy_on(self, data: Examples) -> Examiner[float]:
        return Examiner(self.trainer, self._pool, data.x, lambda logits: accuracy(logits, data))


@contextmanager
def _blaming(config: RunConfig, when: str) -> Iterator[None]:
    """Name the strategy and the moment when its code raises."""
    try:
        yield
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(f"The strategy {short_name(config.strategy)} failed {when}: {described(error)}.") from error
