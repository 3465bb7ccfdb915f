import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedfair.data.partitions import CASES, PARTITIONS, Deal


def deal(name, clients, examples, rows=50_000, alpha=0.5, seed=0):
    labels = np.random.default_rng(seed).integers(10, size=rows)
    return labels, PARTITIONS[name](Deal(labels, clients, examples, alpha, np.random.default_rng(seed)))


@given(
    st.sampled_from(sorted(PARTITIONS.keys() - CASES.keys())),
    st.integers(1, 60),
    st.integers(60, 900),
    st.floats(-300, 300),
)
def test_shards_are_disjoint_full_and_never_empty(name, clients, examples, log_alpha):
    _, shards = deal(name, clients, examples, rows=12_000, alpha=10**log_alpha)
    assert len(shards) == clients
    assert min(map(len, shards)) >= 1
    assert sum(map(len, shards)) == len(np.unique(np.concatenate(shards))) == examples


def test_sizes_are_the_papers():
    assert [len(shard) for shard in deal("uni", 10, 6_000)[1]] == [600] * 10
    sizes = [len(shard) for shard in deal("pow", 10, 6_000)[1]]
    assert [*sizes[:2], sizes[-1]] == pytest.approx([71, 189, 1_125], abs=5)


@pytest.mark.parametrize(("clients", "held"), [(5, [1, 3, 5, 7, 10]), (10, range(1, 11)), (1, [10])])
def test_cla_gives_the_first_classes(clients, held):
    labels, shards = deal("cla", clients, 600 * clients)
    assert [set(labels[shard]) for shard in shards] == [set(range(count)) for count in held]
    assert {len(shard) for shard in shards} == {600}


def test_alpha_sets_how_uneven_dirichlet_is():
    def largest_holding(alpha):
        labels, shards = deal("dirichlet", 10, 20_000, alpha=alpha)
        counts = np.array([np.bincount(labels[shard], minlength=10) for shard in shards])
        return (counts.max(axis=0) / counts.sum(axis=0)).mean()

    assert largest_holding(1e-3) > 0.9
    assert largest_holding(1e3) < 0.13
