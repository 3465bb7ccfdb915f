"""What the strategies of a plan share: the split, the first model, the clients and the scorers."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial

from fedfair.api.checking import check_memory
from fedfair.api.parts import client_class, options_of, strategy_class
from fedfair.clients.base import Site
from fedfair.clients.dqn import suited
from fedfair.config.recipes import Kind
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Dataset, Examples, Schema
from fedfair.data.games import split_game
from fedfair.data.split import Shard, Split, split, stream_slice
from fedfair.errors import InputError, blaming
from fedfair.federation import Federation, Strategy
from fedfair.federation.client_app import SiteApp
from fedfair.federation.grid import LocalGrid
from fedfair.federation.ray_grid import ray_cluster, ray_grid
from fedfair.models.building import build, input_type
from fedfair.plugins import short_name
from fedfair.results.scoring import Grade, table_scores
from fedfair.training.machine import Workers, cores, worker_threads
from fedfair.training.optimiser import Optimiser
from fedfair.training.predictions import Examiner
from fedfair.training.tasks import task_of
from fedfair.training.trainer import Trainer
from fedfair.vectors import Floats, Vector

_CURVE_ROWS = 1_000
_ADAM_BOUND = ("text", "load", "order-book", "control", "frames")
"""The kinds of data on which Adam is a large part of a step."""


@contextmanager
def machines(config: RunConfig) -> Iterator[Workers]:
    """The threads of a job, and its Ray cluster if it has one."""
    cluster = ray_cluster(config.ray_address, cores(config.workers)) if config.runtime == "ray" else nullcontext()
    with cluster, worker_threads(config.workers) as pool:
        yield pool


def divide(dataset: Dataset, config: RunConfig) -> Split:
    """Deal out a data set's rows, or a game's steps."""
    return (split_game if dataset.schema.game else split)(dataset, config)


def trainer_for(schema: Schema, kind: Kind, shape: tuple[int, ...], config: RunConfig) -> Trainer:
    """The model and optimiser that `config` names."""
    words, outputs = schema.vocabulary, task_of(schema, config).outputs
    network = build(config.model, shape, outputs, config.seed, kind=kind, vocabulary=words, sections=config.options)
    optimiser = Optimiser(config.optimizer, config.momentum, fused=kind in _ADAM_BOUND)
    trainer = Trainer(network, shape, optimiser, config.device, input_type(words))
    if schema.game and trainer.has_statistics:
        raise InputError("A game has no rows to measure running statistics on. Use LayerNorm in place of BatchNorm.")
    return trainer


def sites_of(shards: dict[int, Shard], schema: Schema, trainer: Trainer, config: RunConfig) -> list[Site]:
    """The sites of these clients."""
    specs = config.kinds
    kinds = {spec: suited(client_class(spec), schema) for spec in set(specs)}
    options = {spec: options_of(kind, spec, config) for spec, kind in kinds.items()}
    return [Site(c, kinds[specs[c]], shard, schema, trainer, config, options[specs[c]]) for c, shard in shards.items()]


class Arena:
    """One split of one data set, ready for any strategy to play on."""

    def __init__(self, data: Split, config: RunConfig, pool: Workers) -> None:
        self.split = data
        self.task = task = task_of(data.schema, config)
        self.metric = task.metric
        self.trainer = trainer_for(data.schema, data.kind, tuple(data.inputs["shape"]), config)
        self._answer = partial(task.answers, self.trainer, data.validation.x)
        self._pool = pool
        self._slices = config.stream.slices
        weights = task.weights(data.scored.y)

        def grade(answers: Floats) -> Grade:
            further = table_scores(answers, data.scored, data.schema, config.metric) if data.further_scores else {}
            return Grade(task.points(answers, data.scored.y), further, task.decisions(answers), weights)

        self._final = Examiner(self._answer, pool, data.scored.x, grade)
        self._curve = self._score_on(data.scored[:_CURVE_ROWS])

    @cached_property
    def digest(self) -> str:
        """What tells a resumed run that its data is still the same."""
        return self.split.digest(self.trainer.initial)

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
        check_memory(config, self.split, len(self.trainer.initial), self.trainer.optimiser.moments, kind)
        with blaming(f"The strategy {short_name(config.strategy)} failed before the first round"):
            return kind(federation, options_of(kind, config.strategy, config))

    def grid(self, config: RunConfig, *, pooled: bool = False) -> AbstractContextManager[LocalGrid]:
        """Fresh clients of the kinds that `config` names. If `pooled`, the first has everyone's data."""
        shards = self.split.shards
        if pooled:
            pool = Examples.join([shard.pool for shard in shards])
            shards = [replace(shards[0], parts=tuple(shards), pool=pool), *shards[1:]]
        sites = sites_of(dict(enumerate(shards)), self.split.schema, self.trainer, config)
        if config.runtime == "ray":
            return ray_grid(sites)
        return nullcontext(LocalGrid(SiteApp(lambda node, _: sites[node["partition-id"]]), len(sites), self._pool))

    def _score_on(self, data: Examples) -> Examiner[float]:
        weights = self.task.weights(data.y)

        def score(answers: Floats) -> float:
            return Grade(self.task.points(answers, data.y), {}, weights=weights).score

        return Examiner(self._answer, self._pool, data.x, score)
