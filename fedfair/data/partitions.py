"""Ways to deal rows to clients. Each takes shuffled rows' labels and returns positions among them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fedfair.vectors import Floats, Ints

_POWER_LAW = 1.6591  # from the NeurIPS'21 authors' code


@dataclass(frozen=True)
class Deal:
    """What to deal: `examples` of the shuffled rows with these `labels`, to `clients` clients."""

    labels: Ints
    clients: int
    examples: int
    alpha: float
    rng: np.random.Generator


def uni(deal: Deal) -> list[Ints]:
    """Equal random shards."""
    return _cut(_sizes(deal.examples, np.ones(deal.clients)))


def power_law(deal: Deal) -> list[Ints]:
    """Random shards of rising size: the largest is about 16 times the smallest."""
    low, high = 0.01 ** (1 / _POWER_LAW), 0.99 ** (1 / _POWER_LAW)
    return _cut(_sizes(deal.examples, np.linspace(low, high, deal.clients)))


def cla(deal: Deal) -> list[Ints]:
    """Equal shards with a rising number of classes: the first client has one, the last has all."""
    by_class = rows_by_code(deal.labels)
    kinds = np.linspace(len(by_class), 1, deal.clients)[::-1] + 1e-9  # a lone client gets every class
    dealt = np.zeros(len(by_class), dtype=np.int64)
    shards = []
    for size, held in zip(_sizes(deal.examples, np.ones(deal.clients)), kinds.astype(int), strict=True):
        counts = _apportion(size, np.ones(held))
        # A class that runs out starts again from its first row.
        parts = [by_class[c].take(dealt[c] + np.arange(n), mode="wrap") for c, n in enumerate(counts)]
        dealt[:held] += counts
        shards.append(np.concatenate(parts))
    return shards


def dirichlet(deal: Deal) -> list[Ints]:
    """Each class is spread over the clients in proportions drawn from Dirichlet(alpha)."""
    owners = np.empty(deal.examples, dtype=np.int64)
    concentration = np.full(deal.clients, np.clip(deal.alpha, 1e-12, 1e12))  # past these, floats overflow
    for rows in rows_by_code(deal.labels[: deal.examples]):
        counts = deal.rng.multinomial(len(rows), deal.rng.dirichlet(concentration))
        owners[rows] = np.repeat(np.arange(deal.clients), counts)
    # Redrawing until nobody is empty never ends at small alpha, so the empty take one row from the others.
    holders, first_rows = np.unique(owners, return_index=True)
    empty = np.setdiff1d(np.arange(deal.clients), holders)
    owners[np.setdiff1d(np.arange(deal.examples), first_rows)[: len(empty)]] = empty
    return rows_by_code(owners)


PARTITIONS: dict[str, Callable[[Deal], list[Ints]]] = {
    "uni": uni,
    "pow": power_law,
    "cla": cla,
    "dirichlet": dirichlet,
}
BY_SIZE = ("uni", "pow")
"""The partitions that never look at a label."""
BY_SITE = {
    "column:NAME": "One client for each value of a table's column.",
    "files": "One client for each file in a folder of tables.",
}


def site_column(partition: str) -> str | None:
    """The NAME of a `column:NAME` partition."""
    return partition.removeprefix("column:") if partition.startswith("column:") else None


def rows_by_code(codes: Ints) -> list[Ints]:
    """The positions of each code that occurs, from the lowest code up."""
    order = np.argsort(codes, kind="stable")
    return list(np.split(order, np.flatnonzero(np.diff(codes[order])) + 1))


def _apportion(total: int, weights: Floats) -> Ints:
    """Whole numbers that sum to `total`, in proportion to `weights`, by largest remainder."""
    exact = total * weights / weights.sum()
    counts: Ints = exact.astype(np.int64)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return counts


def _sizes(total: int, weights: Floats) -> Ints:
    sizes = _apportion(total, weights)
    return sizes if sizes.all() else 1 + _apportion(total - len(weights), weights)


def _cut(sizes: Ints) -> list[Ints]:
    return list(np.split(np.arange(sizes.sum()), sizes.cumsum()[:-1]))
