"""Refusing settings that the data cannot serve, or that contradict each other."""

import numpy as np

from fedfair.config.run import RunConfig
from fedfair.data.dataset import Dataset
from fedfair.data.games import GAMES
from fedfair.data.partitions import BY_SIZE, PARTITIONS
from fedfair.data.split import Split
from fedfair.errors import InputError
from fedfair.federation import Strategy
from fedfair.training.machine import cores, memory

_MOST_STEPS = 10_000_000
_COPIES = 3
"""Of each client's model: the one it holds, its update, and what many rules make of that."""
_WORKING_COPIES = 10
"""Of the model, for each worker: its network, gradients and messages, and what the allocator keeps of them."""
_BYTES_A_RECORD = 300
"""One client's round in the history, and in rounds.csv as that is written."""


def check_fit(config: RunConfig, dataset: Dataset, rows: int) -> None:
    """Raise `InputError` unless `config` can run on `dataset`, which has `rows` rows for clients."""
    _check_partition(config, dataset)
    _check_counts(config, rows)
    _check_clients(config)
    if config.rl is not None:
        raise InputError(f"The section rl is for games, and {config.dataset} is not one. Leave it out.")
    if config.pool_share and dataset.in_time_order:
        raise InputError(
            f"{config.dataset} is a time series, so a pool to acquire from would hold the future. "
            "Leave out pool_share and acquiring clients."
        )


def check_game(config: RunConfig) -> None:
    """Raise `InputError` unless `config` can run on a game."""
    assert config.rl is not None
    for given, fault in (
        (config.partition not in BY_SIZE, f"deal by {config.partition}. Use the partition {' or '.join(BY_SIZE)}"),
        (config.examples, "count. Leave out --examples, and set rl.steps"),
        (config.stream.slices, "cut into slices: play is a stream already. Leave out stream.slices"),
        (config.pool_share, "acquire. Leave out pool_share and acquiring clients"),
    ):
        if given:
            raise InputError(f"{config.dataset} is a game, and has no rows to {fault}.")
    if (steps := config.rl.steps * config.clients) > _MOST_STEPS:
        raise InputError(
            f"A round would have {steps:,} steps, and may have {_MOST_STEPS:,}. Lower rl.steps or --clients."
        )
    _check_clients(config)


def check_memory(config: RunConfig, data: Split, parameters: int, moments: int, strategy: type[Strategy]) -> None:
    """Raise `InputError` if the job would not fit in this machine."""
    copies = config.clients * (_COPIES + moments + strategy.needs_standalone * (2 + moments))
    copies += _WORKING_COPIES * min(config.clients, cores(config.workers))
    needs = {
        f"{config.clients:,} models of {parameters:,} parameters": 4 * parameters * copies,
        f"the record of {config.rounds:,} rounds": config.rounds * config.clients * _BYTES_A_RECORD,
        "the data": sum(shard.data.x.nbytes for shard in data.shards) + data.scored.x.nbytes,
    }
    if config.rl is not None:
        frame = GAMES[data.schema.game].frame_bytes
        steps = min(config.rl.warm_up + config.rl.steps * config.rounds, int(np.max(config.rl.replay)))
        needs["the replays"] = frame * steps * (config.clients + 4)
    if (total := sum(needs.values())) > memory():
        raise InputError(
            f"This job needs about {total / 1e9:,.1f} GB of memory, most of it for "
            f"{max(needs, key=needs.__getitem__)}, and this machine has {memory() / 1e9:,.1f} GB. "
            "Use fewer --clients or --rounds, or a smaller --model."
        )


def _check_partition(config: RunConfig, dataset: Dataset) -> None:
    partition, by_size = config.partition, " or ".join(BY_SIZE)
    if partition not in PARTITIONS:
        if dataset.sites is None:
            needed = "a folder of tables" if partition == "files" else "a table"
            raise InputError(
                f"The partition {partition} needs {needed}, "
                f"and {config.dataset} is not one. Choose from: {', '.join(PARTITIONS)}."
            )
        if config.clients != len(dataset.site_names):
            raise InputError(f"The data has {len(dataset.site_names)} sites, each a client. Leave out --clients.")
    elif partition not in BY_SIZE:
        if not dataset.schema.classes:
            raise InputError(f"The partition {partition} deals by class, and {config.dataset} has none. Use {by_size}.")
        if dataset.in_time_order and config.stream.slices:
            raise InputError(
                f"The partition {partition} cannot keep the slices of {config.dataset} in time order. "
                f"Use {by_size}, or leave out stream.slices."
            )


def _check_counts(config: RunConfig, rows: int) -> None:
    examples, slices = config.examples or rows, config.stream.slices
    if examples > rows:
        raise InputError(
            f"{config.dataset} has {rows:,} examples for clients, beside its validation and test rows, "
            f"not {examples:,}. Lower --examples."
        )
    if config.clients > examples:
        raise InputError(f"{config.clients:,} clients cannot share {examples:,} examples. Lower --clients.")
    if slices and config.rounds >= slices:
        raise InputError(
            f"{config.rounds:,} rounds need {config.rounds + 1:,} slices, as each is scored on the next, and "
            f"the stream has {slices:,}. Lower --rounds, or raise stream.slices."
        )
    if slices > examples:
        raise InputError(f"{examples:,} examples cannot fill {slices:,} slices. Lower stream.slices.")


def _check_clients(config: RunConfig) -> None:
    if config.momentum and config.optimizer != "sgd":
        raise InputError(f"momentum belongs to sgd, not {config.optimizer}. Leave it out, or set optimizer=sgd.")
    if config.ray_address and config.runtime != "ray":
        raise InputError("ray_address belongs to the runtime ray. Add --runtime ray, or leave it out.")
    if len(config.mix) > config.clients:
        raise InputError(f"mix names {len(config.mix)} clients, and there are {config.clients}. Shorten it.")
    for section in ("noise", "drift", "rl"):
        for key, value in getattr(config, section) or ():
            if isinstance(value, tuple) and len(value) != config.clients:
                listed = f"{len(value)} {'numbers' if section == 'rl' else 'shares'}"
                raise InputError(
                    f"{section}.{key} lists {listed} for {config.clients} clients. Give one each, or one number."
                )
