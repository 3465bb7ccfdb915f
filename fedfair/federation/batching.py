"""Which clients train as one batch, and their doing so."""

from collections import defaultdict
from collections.abc import Sequence

from fedfair.federation.client import Client, Site
from fedfair.training.fast.batched import Turn, fit_together
from fedfair.vectors import Vector

_FEWEST = {"cpu": 16, "gpu": 2}
"""With fewer clients at each step, one at a time is as quick."""
_MOST_VALUES = {"cpu": 2**21, "gpu": 2**27}
"""A batch's weights and inputs should stay in the cache, or on the device."""


def batches(sites: Sequence[Site]) -> list[list[int]]:
    """Places among `sites`. They follow from the sites alone, so that the number of workers changes no result."""
    if not sites or not sites[0].config.batch_clients:
        return []
    trainer, config = sites[0].trainer, sites[0].config
    fewest = _FEWEST[device := "cpu" if trainer.device.type == "cpu" else "gpu"]
    sizes = {place: len(site.shard.data) for place, site in enumerate(sites) if site.kind is Client and not site.budget}
    if len(sizes) < fewest or not trainer.can_batch:
        return []
    # A shard that is far longer than the rest would take most of its steps alone.
    places, total = sorted(sizes, key=sizes.__getitem__), sum(sizes.values())
    while places and sizes[places[-1]] * fewest > 2 * total:
        total -= sizes[places.pop()]
    values = len(trainer.initial) + config.batch_size * sites[0].shard.data.x[:1].size
    if device == "gpu":  # there the bound is on memory, not on the cache
        values += config.batch_size * trainer.activations
        if fewest * values > _MOST_VALUES["gpu"]:
            return []
    most = max(fewest, _MOST_VALUES[device] // values)
    count = -(-len(places) // most) if len(places) >= fewest else 0
    return [places[len(places) * k // count : len(places) * (k + 1) // count] for k in reversed(range(count))]


def updates_together(clients: Sequence[Client], models: Sequence[Vector], epochs: int | None = None) -> list[Vector]:
    """What `update` gives for each of these honest clients, to rounding."""
    first, updates = clients[0], list(models)
    turns = [Turn(c.start(model), c.data, c.rng) for c, model in zip(clients, models, strict=True)]
    alike = defaultdict(list)
    for place, turn in enumerate(turns):  # Adam's step depends on how many came before it
        alike[turn.start.steps if first.trainer.optimiser.kind == "adam" else 0].append(place)
    for places in alike.values():
        ends = fit_together(first.trainer, [turns[place] for place in places], first.task.loss, first.schedule(epochs))
        for place, end in zip(places, ends, strict=True):
            updates[place] = clients[place].keep(end) - models[place]
    return updates
