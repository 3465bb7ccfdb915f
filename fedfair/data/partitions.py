"""Ways to deal rows to clients. Each takes shuffled rows' labels and returns positions among them."""

from collections.abc import Callable, Iterable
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
    classes = len(np.unique(deal.labels))
    kinds = np.linspace(classes, 1, deal.clients)[::-1] + 1e-9  # a lone client gets every class
    return _by_class(deal, np.ones(deal.clients), [np.ones(held) for held in kinds.astype(int)])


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


@dataclass(frozen=True)
class Case:
    """Six members who differ in a known way, to test a valuation on."""

    description: str
    sizes: tuple[int, ...]
    classes: tuple[tuple[float, float], ...] = ()
    """The span of the classes that each holds, from 0 to 1; by default all."""
    noise: tuple[float, ...] = (0.0,) * 6
    """Each one's share of random labels."""
    alpha: float | None = None

    def __call__(self, deal: Deal) -> list[Ints]:
        if not self.classes and not self.alpha:
            return _cut(_sizes(deal.examples, np.array(self.sizes)))
        count = len(np.unique(deal.labels))
        if self.alpha:
            return _by_class(deal, np.array(self.sizes), deal.rng.dirichlet(np.full(count, self.alpha), deal.clients))
        places = np.arange(count) / count
        held = [(first <= places) & (places < last) for first, last in self.classes]
        return _by_class(deal, np.array(self.sizes), np.array(held, dtype=float))


_ALL = (0, 1)
CASES = {
    "sizes": Case("Six members with 30 to 960 rows.", (30, 60, 120, 240, 480, 960)),
    "noise": Case("Six members with 0 to 80% random labels.", (400,) * 6, noise=(0, 0.15, 0.3, 0.45, 0.6, 0.8)),
    "maverick": Case(
        "Six members, of whom the last alone holds the first fifth of the classes.",
        (100, 200, 300, 400, 500, 200),
        ((0.2, 1),) * 5 + ((0, 0.2),),
    ),
    "classes": Case(
        "Six members who hold the first 1, 2, 4, 6, 8 and 10 of ten classes.",
        (400,) * 6,
        tuple((0, last) for last in (0.1, 0.2, 0.4, 0.6, 0.8, 1)),
    ),
    "skew": Case("Six members with classes by Dirichlet(0.2).", (150, 240, 330, 420, 510, 600), alpha=0.2),
    "mixed": Case(
        "Six members who differ in size, noise and classes at once.",
        (900, 900, 100, 300, 300, 400),
        (_ALL, _ALL, _ALL, (0, 0.5), (0.5, 1), _ALL),
        (0, 0.7, 0, 0, 0, 0.3),
    ),
}
PARTITIONS: dict[str, Callable[[Deal], list[Ints]]] = {
    "uni": uni,
    "pow": power_law,
    "cla": cla,
    "dirichlet": dirichlet,
    **CASES,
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


def _by_class(deal: Deal, sizes: Floats, mixes: Iterable[Floats]) -> list[Ints]:
    """Shards in proportion to `sizes`, each with its mix of the first classes."""
    by_class = rows_by_code(deal.labels)
    dealt = np.zeros(len(by_class), dtype=np.int64)
    shards = []
    for size, mix in zip(_sizes(deal.examples, sizes), mixes, strict=True):
        counts = apportion(size, mix)
        # A class that runs out starts again from its first row.
        parts = [by_class[c].take(dealt[c] + np.arange(n), mode="wrap") for c, n in enumerate(counts)]
        dealt[: len(mix)] += counts
        shards.append(np.concatenate(parts))
    return shards


def apportion(total: int, weights: Floats) -> Ints:
    """Whole numbers that sum to `total`, in proportion to `weights`, by largest remainder."""
    exact = total * weights / weights.sum()
    counts: Ints = exact.astype(np.int64)
    by_remainder, left = np.argsort(counts - exact, kind="stable"), total - counts.sum()
    counts[by_remainder[:left]] += 1
    return counts


def _sizes(total: int, weights: Floats) -> Ints:
    sizes = apportion(total, weights)
    return sizes if sizes.all() else 1 + apportion(total - len(weights), weights)


def _cut(sizes: Ints) -> list[Ints]:
    return list(np.split(np.arange(sizes.sum()), sizes.cumsum()[:-1]))
