"""What the strategies of a plan share: the split, the first model, the clients and the scorers."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

from fedfair.api.planning import client_class, options_of, strategy_class
from fedfair.clients.base import Site
from fedfair.clients.dqn import suited
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Dataset, Examples
from fedfair.data.games import split_game
from fedfair.data.split import split, stream_slice
from fedfair.errors import blaming
from fedfair.federation import Federation, Strategy
from fedfair.federation.client_app import client_app
from fedfair.federation.grid import LocalGrid
from fedfair.models.building import build, input_type
from fedfair.plugins import short_name
from fedfair.results.scoring import Grade, table_scores
from fedfair.training.optimiser import Optimiser
from fedfair.training.predictions import Examiner
from fedfair.training.tasks import task_of
from fedfair.training.trainer import Trainer
from fedfair.vectors import Floats, Vector

_CURVE_ROWS = 1_000
_ADAM_BOUND = ("text", "load", "order-book", "control", "frames")
"""The kinds of data on which Adam is a large part of a step."""


class Arena:
    """One split of one data set, ready for any strategy to play on."""

    def __init__(self, dataset: Dataset, config: RunConfig, pool: Executor) -> None:
        self.split = data = (split_game if dataset.schema.game else split)(dataset, config)
        self._task = task = task_of(data.schema, config)
        self.metric = task.metric
        shape, vocabulary = data.inputs["shape"], data.schema.vocabulary
        network = build(config.model, shape, task.outputs, config.seed, kind=dataset.kind, vocabulary=vocabulary)
        optimiser = Optimiser(config.optimizer, config.momentum, fused=dataset.kind in _ADAM_BOUND)
        self.trainer = Trainer(network, shape, optimiser, config.device, input_type(vocabulary))
        self._answer = partial(task.answers, self.trainer)
        self._pool = pool
        self._slices = config.stream.slices

        def grade(answers: Floats) -> Grade:
            further = table_scores(answers, data.scored, data.schema, config.metric) if dataset.further_scores else {}
            return Grade(task.points(answers, data.scored.y), further, task.decisions(answers))

        self._final = Examiner(self._answer, pool, data.scored.x, grade)
        self._curve = self._score_on(data.scored[:_CURVE_ROWS])

    def grade(self, models: Sequence[Vector]) -> list[Grade]:
        """Each model's final grade."""
        return self._final(models)

    def curve_point(self, number: int, models: Sequence[Vector]) -> list[float] | None:
        """Each model's score after round `number`: on fixed rows or, in a stream, on the next slice, if any."""
        if not self._slices:
            return self._curve(models)
        coming = Examples.join([stream_slice(rows, number + 1, self._slices) for rows in self.split.clean])
        return self._score_on(coming)(models) if len(coming) else None

    def strategy(self, config: RunConfig) -> Strategy:
        """The strategy that `config` names, ready for its first round."""
        examiners: dict[int | None, Examiner[float]] = {}

        def validate(models: Sequence[Vector], rows: int | None = None) -> list[float]:
            if rows not in examiners:
                examiners[rows] = self._score_on(self.split.validation[:rows])
            return examiners[rows](models)

        names = [shard.name for shard in self.split.shards]
        federation = Federation(config, names, self.trainer.initial, self.trainer.tensor_shapes, validate)
        kind = strategy_class(config.strategy)
        with blaming(f"The strategy {short_name(config.strategy)} failed before the first round"):
            return kind(federation, options_of(kind, config.strategy, config))

    def grid(self, config: RunConfig, *, pooled: bool = False) -> LocalGrid:
        """Fresh clients of the kinds that `config` names. If `pooled`, the first has everyone's data."""
        kinds = {spec: suited(client_class(spec), self.split.schema) for spec in set(config.kinds)}
        options = {spec: options_of(kind, spec, config) for spec, kind in kinds.items()}
        shards = self.split.shards
        if pooled:
            pool = Examples.join([shard.pool for shard in shards])
            shards = [replace(shards[0], parts=tuple(shards), pool=pool), *shards[1:]]
        sites = [
            Site(client, kinds[spec], shard, self.split.schema, self.trainer, config, options[spec])
            for client, (spec, shard) in enumerate(zip(config.kinds, shards, strict=True))
        ]
        return LocalGrid(client_app(sites.__getitem__), len(sites), self._pool)

    def _score_on(self, data: Examples) -> Examiner[float]:
        return Examiner(self._answer, self._pool, data.x, lambda given: float(self._task.points(given, data.y).mean()))
