"""Refusing a job that would not fit in memory, before it begins."""

from fedfair.config.run import RunConfig
from fedfair.data.split import Split
from fedfair.errors import InputError
from fedfair.federation.strategy import Strategy
from fedfair.training.machine import cores, memory
from fedfair.training.tasks import Task
from fedfair.training.trainer import Trainer

_COPIES = 3
"""Of each client's model: the one it holds, its update, and what many rules make of that."""
_WORKING_COPIES = 10
"""Of the model, for each worker: its network, gradients and messages, and what the allocator keeps of them."""
_BYTES_A_RECORD = 300
"""One client's round in the history, and in rounds.csv as that is written."""


def check_memory(config: RunConfig, data: Split, task: Task, trainer: Trainer, strategy: type[Strategy]) -> None:
    """Raise `InputError` if the job would not fit in this machine."""
    parameters, moments = len(trainer.initial), trainer.optimiser.moments
    copies = config.clients * (_COPIES + moments + strategy.needs_standalone * (2 + moments))
    copies += _WORKING_COPIES * min(config.clients, cores(config.workers))
    needs = {
        f"{config.clients:,} models of {parameters:,} parameters": 4 * parameters * copies,
        f"the record of {config.rounds:,} rounds": config.rounds * config.clients * _BYTES_A_RECORD,
        "the data": sum(shard.data.x.nbytes for shard in data.shards) + data.scored.x.nbytes,
        **task.memory(),
    }
    if (total := sum(needs.values())) > memory():
        raise InputError(
            f"This job needs about {total / 1e9:,.1f} GB of memory, most of it for "
            f"{max(needs, key=needs.__getitem__)}, and this machine has {memory() / 1e9:,.1f} GB. "
            "Use fewer --clients or --rounds, or a smaller --model."
        )
