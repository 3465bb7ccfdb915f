"""What the strategies of a plan share: the split, the first model, the clients and the scorers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
from torch import Tensor, tensor

from fedfair import plugins
from fedfair.config.recipes import DataKind
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples, Inputs
from fedfair.data.split import Shard, Split, stream_slice
from fedfair.errors import blaming
from fedfair.federation.batching import batches
from fedfair.federation.client import Site
from fedfair.federation.round import Federation, Validate
from fedfair.federation.strategy import Strategy
from fedfair.flower.grid import LocalGrid
from fedfair.flower.node_app import NodeApp
from fedfair.flower.ray_grid import ray_cluster, ray_grid
from fedfair.metrics.scores import Evaluation, table_scores
from fedfair.plugins import short_name
from fedfair.privacy.training import check_trainable
from fedfair.simulation.components import budgets, client_under, has_fixed_rows, strategy_class
from fedfair.simulation.memory import check_memory
from fedfair.training.evaluator import Evaluator
from fedfair.training.machine import Workers, cores, worker_threads
from fedfair.training.models.building import build, input_type
from fedfair.training.models.features import own_features, with_head
from fedfair.training.optimiser import Optimiser
from fedfair.training.summarising import FeatureSpace
from fedfair.training.tasks import Task, task_class
from fedfair.training.trainer import Trainer
from fedfair.vectors import Floats, Vector

MOST_SUMMARISED = 100
_CURVE_ROWS = 1_000
_GLANCE_ROWS = 200
_ADAM_BOUND = ("text", "load", "order-book", "control", "frames")
"""The kinds of data on which Adam is a large part of a step."""


@contextmanager
def machines(config: RunConfig) -> Iterator[Workers]:
    """The threads of a job, and its Ray cluster if it has one."""
    on_ray = config.runtime == "ray"
    cluster = ray_cluster(config.ray_address, cores(config.workers), config.device) if on_ray else nullcontext()
    with cluster, worker_threads(config.workers) as pool:
        yield pool


def trainer_for(task: Task, kind: DataKind, shape: tuple[int, ...], config: RunConfig) -> Trainer:
    """The model and optimiser that `config` names."""
    words = task.schema.vocabulary
    inputs = input_type(words or task.schema.tokens)
    network = build(
        config.model,
        shape,
        task.outputs,
        config.seed,
        kind=kind,
        vocabulary=words,
        sections=config.options,
        inputs=inputs,
    )
    optimiser = Optimiser(config.optimizer, config.momentum, fused=kind in _ADAM_BOUND)
    task.check_network(trainer := Trainer(network, shape, optimiser, config.device, inputs))
    return trainer


def sites_of(shards: dict[int, Shard], task: Task, trainer: Trainer, config: RunConfig) -> list[Site]:
    """The sites of these clients."""
    specs = config.kinds
    kinds = {spec: task.client_class(client_under(config, spec)) for spec in set(specs)}
    options = {spec: plugins.options_of(kind, spec, config.options) for spec, kind in kinds.items()}
    features = own_features(config.features, trainer.example.numpy(), config.options) if config.features else None
    allowed = budgets(config)
    return [
        Site(
            client,
            kinds[specs[client]],
            shard,
            task.schema,
            trainer,
            config,
            options[specs[client]],
            task,
            features,
            allowed[client],
        )
        for client, shard in shards.items()
    ]


class Setup:
    """One split of one data set, ready for any strategy to train on."""

    is_deployed = False

    def __init__(self, data: Split, config: RunConfig, pool: Workers, fold: int = 0) -> None:
        self.split = data
        self.fold = fold
        self.task = task = task_class(data.schema)(data.schema, config)
        self.metric = task.metric
        self.trainer = trainer_for(task, data.kind, tuple(data.inputs["shape"]), config)
        self.initial, self.tensor_shapes = self.trainer.initial, self.trainer.tensor_shapes
        self.model_name = short_name(config.model)
        self.threads = pool
        self._slices = config.stream.slices

    @cached_property
    def space(self) -> FeatureSpace | None:
        """The features of summaries, where the job can have any."""
        config = self.task.config
        if config.clients > MOST_SUMMARISED or not has_fixed_rows(config, self.split.schema):
            return None
        return FeatureSpace(self.split.validation, self.task, self.trainer, self.threads, is_wide=False)

    def evaluate(self, models: Sequence[Vector]) -> list[Evaluation]:
        """How each model does on all the scored rows."""
        return self._final(models)

    def glance(self, models: Sequence[Vector]) -> list[float]:
        """Each model's score on so few rows that every round can afford it."""
        return self._glance(models)

    def saved_model(self, model: Vector) -> tuple[dict[str, Tensor], str]:
        """`model` as a plain state_dict, and its layers as torch prints them."""
        return self.trainer.state_dict(model, self.split.validation.x), self.trainer.describe()

    def curve_point(self, number: int, models: Sequence[Vector]) -> list[float] | None:
        """Each model's score after round `number`: on fixed rows or, in a stream, on the next slice, if any."""
        if not self._slices:
            return self._curve(models)
        coming = Examples.join([stream_slice(rows, number + 1, self._slices) for rows in self.split.clean])
        return self._score_on(coming)(models) if len(coming) else None

    def strategy(self, config: RunConfig, without: int | None = None) -> Strategy:
        """The strategy that `config` names, ready for its first round."""
        names = [shard.name for shard in self.split.shards]
        kind = strategy_class(config.strategy)
        space = self.space if kind.needs_summaries else None
        validate = self._validating(self._score_on)
        losses = self._validating(self._loss_on) if self.split.schema.has_rows else None
        federation = Federation(config, names, self.initial, self.tensor_shapes, validate, space, without, losses)
        if config.epsilon and kind.trains and any(budgets(config)):
            check_trainable(self.trainer, self.task)
        check_memory(config, self.split, self.task, self.trainer, kind)
        with blaming(f"The strategy {short_name(config.strategy)} failed before the first round"):
            return kind(federation, plugins.options_of(kind, config.strategy, config.options))

    def grid(self, config: RunConfig, *, pooled: bool = False) -> AbstractContextManager[LocalGrid]:
        """Fresh clients of the kinds that `config` names. If `pooled`, the first has everyone's data."""
        shards = self.split.shards
        if pooled:
            pool = Examples.join([shard.pool for shard in shards])
            shards = [replace(shards[0], size=sum(s.size for s in shards), parts=tuple(shards), pool=pool), *shards[1:]]
        sites = sites_of(dict(enumerate(shards)), self.task, self.trainer, config)
        # Summaries are made one at a time, so clients that only send those gain nothing from sharing a node.
        together = batches(sites) if strategy_class(config.strategy).trains else []
        hosts = [[client] for client in sorted(set(range(len(sites))).difference(*together))] + together
        nodes = [[sites[client] for client in clients] for clients in hosts]
        if config.runtime == "ray":
            return ray_grid(nodes)
        return nullcontext(LocalGrid(NodeApp(lambda node, _: nodes[node["partition-id"]]), hosts, self.threads))

    def _validating(self, measure_on: Callable[[Examples], Evaluator[float]]) -> Validate:
        evaluator = cache(lambda rows: measure_on(self.split.validation[:rows]))
        return lambda models, rows=None: evaluator(rows)(models)

    def _loss_on(self, data: Examples) -> Evaluator[float]:
        def loss(answers: Floats) -> float:
            return float(self.task.loss(tensor(answers), tensor(data.y)))

        return Evaluator(self._answer, self.threads, self._inputs(data), loss)

    def _answer(self, model: Vector, x: Inputs) -> Floats:
        return self.task.answers(self.trainer, self.split.validation.x, model, x)

    def _inputs(self, data: Examples) -> Inputs:
        return data.x

    @cached_property
    def _final(self) -> Evaluator[Evaluation]:
        data, task = self.split, self.task
        weights = task.weights(data.scored.y)

        def evaluate(answers: Floats) -> Evaluation:
            further = table_scores(answers, data.scored, task) if data.further_scores else {}
            kept = answers if task.measure else None
            return Evaluation(task.points(answers, data.scored.y), further, task.decisions(answers), weights, kept)

        return Evaluator(self._answer, self.threads, self._inputs(data.scored), evaluate)

    @cached_property
    def _curve(self) -> Evaluator[float]:
        return self._score_on(self.split.scored[:_CURVE_ROWS])

    @cached_property
    def _glance(self) -> Evaluator[float]:
        return self._score_on(self.split.scored[:_GLANCE_ROWS])

    def _score_on(self, data: Examples) -> Evaluator[float]:
        return Evaluator(self._answer, self.threads, self._inputs(data), partial(self.task.score, y=data.y))


class LinearSetup(Setup):
    """The same split and clients, for a strategy whose models are linear in wide, fixed features."""

    space: FeatureSpace

    def __init__(self, usual: Setup) -> None:
        super().__init__(usual.split, usual.task.config, usual.threads, usual.fold)
        self.is_deployed, self._usual = usual.is_deployed, usual
        self.space = FeatureSpace(self.split.validation, self.task, self.trainer, self.threads, is_wide=True)
        width = self.space.features.shape[1]
        self.tensor_shapes = [(width, self.task.outputs)]
        self.initial = np.zeros(width * self.task.outputs, np.float32)
        self.model_name = f"ridge on {width - 1:,} {short_name(self.task.config.features) or 'fixed'} features"

    def grid(self, config: RunConfig, *, pooled: bool = False) -> AbstractContextManager[LocalGrid]:
        return self._usual.grid(config, pooled=pooled)

    def saved_model(self, model: Vector) -> tuple[dict[str, Tensor], str]:
        network = with_head(self.space.network, model.reshape(self.tensor_shapes[0]))
        return network.state_dict(), str(network)

    def _answer(self, model: Vector, x: Inputs) -> Floats:
        return np.asarray(x @ model.reshape(self.tensor_shapes[0]))

    def _inputs(self, data: Examples) -> Inputs:
        return self.space.features_of(data.x)
