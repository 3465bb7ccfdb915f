from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedfair.acquisition import coverage
from fedfair.acquisition.coverage import fill_deficits, uncovered_patterns
from fedfair.errors import InputError


def matching(pattern, attributes):
    return np.all([np.ones(len(attributes), dtype=bool), *(attributes[:, a] == v for a, v in pattern)], axis=0)


def by_enumeration(attributes, threshold):
    choices = [[None, *set(column[column >= 0].tolist())] for column in attributes.T]
    patterns = (tuple((a, v) for a, v in enumerate(values) if v is not None) for values in product(*choices))
    counts = {pattern: matching(pattern, attributes).sum() for pattern in patterns}
    return {
        pattern: count
        for pattern, count in counts.items()
        if count < threshold
        and all(counts[tuple(pair for pair in pattern if pair != freed)] >= threshold for freed in pattern)
    }


def skewed(seed, rows, columns):
    return np.random.default_rng(seed).choice([-1, 0, 1, 2], p=[0.05, 0.6, 0.25, 0.1], size=(rows, columns))


@given(st.integers(0, 999), st.integers(1, 200), st.integers(1, 5), st.integers(1, 30))
def test_the_search_finds_exactly_what_enumeration_finds(seed, rows, columns, threshold):
    attributes = skewed(seed, rows, columns)
    assert uncovered_patterns(attributes, threshold) == by_enumeration(attributes, threshold)


def test_a_combination_that_never_occurs_is_uncovered():
    assert uncovered_patterns(np.array([[0, 0], [0, 1], [1, 0]]), 1) == {((0, 1), (1, 1)): 0}


@given(st.integers(0, 999), st.integers(0, 80))
def test_each_row_taken_fills_as_many_deficits_as_any_could(seed, budget):
    short = {pattern: 8 - count for pattern, count in uncovered_patterns(skewed(seed, 80, 3), 8).items()}
    pool = skewed(seed + 1, 64, 3)
    rows, covered = fill_deficits(short, pool, budget, np.random.default_rng(seed))
    free = np.ones(len(pool), dtype=bool)

    def scores():
        return free * sum(1 * matching(pattern, pool) for pattern, lacking in short.items() if lacking > 0)

    for row in rows:
        assert scores()[row] == scores().max() > 0
        free[row] = False
        short = {pattern: lacking - matching(pattern, pool)[row] for pattern, lacking in short.items()}
    assert len(rows) == budget or scores().max() == 0
    assert covered == all(lacking <= 0 for lacking in short.values())


def test_with_nothing_uncovered_nothing_is_taken():
    rows, covered = fill_deficits({}, skewed(0, 10, 2), 5, np.random.default_rng(0))
    assert (len(rows), covered) == (0, True)


def test_too_many_patterns_are_refused_with_the_limit(monkeypatch):
    monkeypatch.setattr(coverage, "MOST_PATTERNS", 1000)
    with pytest.raises(InputError, match=r"at most 1,000 patterns.*attributes=A,B,C"):
        uncovered_patterns(skewed(0, 500, 40), 5)


def test_too_many_matches_are_refused_with_the_limit(monkeypatch):
    monkeypatch.setattr(coverage, "MOST_MATCHES", 10)
    with pytest.raises(InputError, match="at most 10 matches"):
        fill_deficits({((0, 0),): 3}, skewed(0, 100, 2), 5, np.random.default_rng(0))
