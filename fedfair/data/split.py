"""Dividing a data set among the clients, the server's validation set and the test set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np

from fedfair.config.recipes import DataKind
from fedfair.config.run import RunConfig
from fedfair.data.balance import balance_note, class_weights
from fedfair.data.corruption import corrupted, mean_level
from fedfair.data.dataset import NO_ROWS, Dataset, Examples, Schema
from fedfair.data.holding_out import EVERY_ROW, hold_out
from fedfair.data.partitions import PARTITIONS, Deal, rows_by_code
from fedfair.errors import InputError
from fedfair.randomness import generator
from fedfair.vectors import Ints, Vector


@dataclass(frozen=True)
class Shard:
    """One client's rows: those that it trains on, and the pool that it may acquire from."""

    name: str
    size: int
    """Its examples, or the steps that it plays in a round."""
    noise: float
    """The share of its examples that is changed, summed over kinds of noise and averaged over rounds."""
    data: Examples = NO_ROWS
    pool: Examples = NO_ROWS
    cautions: tuple[str, ...] = ()
    """What may be wrong with a file that a node read by itself."""
    parts: tuple[Shard, ...] = ()
    """Every client's shard, if this one stands for them all."""

    def rows(self, schema: Schema, config: RunConfig, client: int, round_: int) -> Examples:
        """What there is to train on in a round."""
        if self.parts:
            return Examples.join([part.rows(schema, config, index, round_) for index, part in enumerate(self.parts)])
        data = corrupted(self.data, schema, config, client, round_) if config.drifts else self.data
        return stream_slice(data, round_, config.stream.slices) if config.stream.slices else data


@dataclass(frozen=True, kw_only=True)
class Split:
    """A data set, divided. Clients see their own shard; only the scorer sees `scored` and `clean`."""

    schema: Schema
    kind: DataKind
    shards: list[Shard]
    clean: Sequence[Examples] = ()
    """Each shard's training rows before corruption; none in a game, or where the server sees no shard."""
    validation: Examples
    scored: Examples
    """The test set, or the validation set if `score_on` says so."""
    scored_sites: Ints | None = None
    """The client that each scored row came from, where clients are real sites."""
    inputs: dict[str, Any]
    further_scores: bool = False
    held_out: str = ""
    """How the test rows were chosen, in a sentence."""
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    @property
    def members(self) -> list[Any]:
        """The clients' names or, if they have none, their numbers."""
        names = [shard.name for shard in self.shards]
        return list(range(len(names))) if names == list(map(str, range(len(names)))) else names

    def digest(self, model: Vector) -> str:
        """A fingerprint of every row, and of the first model."""
        parts = [self.validation, self.scored, *(rows for shard in self.shards for rows in (shard.data, shard.pool))]
        hashed = sha256(model.tobytes())
        for array in (array for part in parts for array in (part.x, part.y, part.groups)):
            hashed.update(np.ascontiguousarray(array).data)
        return hashed.hexdigest()


def split(dataset: Dataset, config: RunConfig, fold: int = 0) -> Split:
    """Divide `dataset` as a resolved `config` says."""
    held_out = hold_out(dataset, config, fold)
    whole = config.model_copy(update={"examples": None}) if fold == EVERY_ROW else config
    names, shard_rows = _deal(dataset, held_out.train, whole)
    dealt = np.concatenate(shard_rows)
    distinct = np.unique(dealt)
    seen = distinct
    if dataset.in_time_order and config.stream.slices:  # later slices are the future
        seen = np.concatenate([rows[: _slice_edges(len(rows), config.stream.slices, 1)] for rows in shard_rows])
    if config.epsilon:  # means, scales and category names reach the server
        seen = np.sort(held_out.validation)
    encoding = dataset.fit_encoding(seen)
    schema, notes = encoding.schema or dataset.schema, dataset.notes + encoding.notes
    if config.balance:
        labels = dataset.labels[seen]
        schema = replace(schema, class_weights=tuple(class_weights(labels, len(schema.classes)).tolist()))
        notes += (balance_note(labels, schema.classes),)

    if not schema.classes and encoding.schema is None:
        labels = dataset.labels[seen]
        schema = replace(schema, label_mean=float(labels.mean()), label_spread=float(labels.std()) or 1.0)

    def examples(rows: Ints) -> Examples:
        groups = np.full(len(rows), -1) if dataset.groups is None else dataset.groups[rows]
        return Examples(encoding.inputs(rows), schema.targets(dataset.labels[rows]), groups)

    everyone, start = examples(dealt), 0
    shards, clean = [], []
    for client, name in enumerate(names):
        rows = everyone[start : start + len(shard_rows[client])]
        start += len(rows)
        kept = len(rows) - int(config.pool_share * len(rows))
        clean.append(rows[:kept])
        if not config.drifts:  # else each round corrupts the clean rows to its own level
            rows = corrupted(rows, schema, config, client, 1)
        shards.append(Shard(name, kept, mean_level(config, client), rows[:kept], rows[kept:]))

    if repeats := len(dealt) - len(distinct):
        notes += (
            f"The {config.partition} partition ran short of some classes, so clients share rows: "
            f"{repeats:,} of the {len(dealt):,} examples repeat another.",
        )
    scored_rows = held_out.test if config.score_on == "test" else held_out.validation
    scored, validation = examples(scored_rows), examples(held_out.validation)
    by_site = config.partition not in PARTITIONS and dataset.sites is not None and dataset.sites[scored_rows].min() >= 0
    sites = dataset.sites[scored_rows] if by_site and dataset.sites is not None else None
    inputs: dict[str, Any] = {
        "shape": scored.x.shape[1:],
        "classes": schema.classes,
        "class_weights": schema.class_weights,
    }
    inputs |= {"kind": dataset.kind, "tokens": schema.tokens} | encoding.description
    inputs |= {} if schema.classes else {"label_mean": schema.label_mean, "label_spread": schema.label_spread}
    return Split(
        schema=schema,
        kind=dataset.kind,
        shards=shards,
        clean=clean,
        validation=validation,
        scored=scored,
        scored_sites=sites,
        inputs=inputs,
        further_scores=dataset.further_scores,
        held_out=f"The test rows were {held_out.words}.",
        notes=notes,
        cautions=encoding.cautions,
    )


def stream_slice(data: Examples, number: int, slices: int) -> Examples:
    """A shard's part of slice `number`, counted from 1."""
    return data[_slice_edges(len(data), slices, number - 1) : _slice_edges(len(data), slices, number)]


def _slice_edges(size: int, slices: int, numbers: Any) -> Any:
    """How many of a shard's rows have arrived after these slices. Rounded up, so no first slice is empty."""
    return -(-numbers * size // slices)


def _deal(dataset: Dataset, rows: Ints, config: RunConfig) -> tuple[list[str], list[Ints]]:
    examples = config.examples or len(rows)
    if config.partition in PARTITIONS:
        rng = generator(config.seed, "partition")
        if dataset.in_time_order:
            rows = rng.permutation(rows[:examples])
        deal = Deal(dataset.labels[rows], config.clients, examples, config.alpha, rng)
        shards = [rows[rng.permutation(shard)] for shard in PARTITIONS[config.partition](deal)]
        if dataset.in_time_order:
            shards = _in_step(shards, config.stream.slices, rng) if config.stream.slices else list(map(np.sort, shards))
        return [str(client) for client in range(config.clients)], shards
    assert dataset.sites is not None
    rows = rows[:examples]
    shards = [rows[positions] for positions in rows_by_code(dataset.sites[rows])]
    if len(shards) < len(dataset.site_names):
        raise InputError(f"With {examples:,} examples, some site has no rows. Raise --examples, or leave it out.")
    return list(dataset.site_names), shards


def _in_step(shards: list[Ints], slices: int, rng: np.random.Generator) -> list[Ints]:
    """Deal the same rows again, in shards of the same sizes, so that each slice wholly precedes the next."""
    numbers = np.arange(slices + 1)
    arrivals = np.concatenate([numbers[1:].repeat(np.diff(_slice_edges(len(s), slices, numbers))) for s in shards])
    owners = np.arange(len(shards)).repeat(list(map(len, shards)))
    rows = np.sort(np.concatenate(shards))
    return [rows[places] for places in rows_by_code(owners[np.lexsort((rng.random(len(rows)), arrivals))])]
