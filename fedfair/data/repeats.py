"""Rows that are there more than once: within a member, among the held-out rows, or at another member."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b

import numpy as np
import pandas as pd

from fedfair.data.dataset import Dataset, Encoding, Examples, Inputs
from fedfair.vectors import Bools, Floats, Ints

_LOOKED_AT = 1_000
_DIMENSIONS = 64
_MOST_QUERIES = 4_000
_NEAR = 0.25
"""A row repeats another if that is this much nearer to it than the next nearest is."""
_NOTABLE = 0.2
_BY_CHANCE = 0.005


def fingerprints(rows: Examples) -> pd.DataFrame:
    """One number for each row's inputs, and its label."""
    digests = b"".join(blake2b(x.tobytes(), digest_size=8).digest() for x in rows.x)
    return pd.DataFrame({"x": np.frombuffer(digests, np.int64), "y": rows.y})


def are_identifying(x: Inputs, prints: pd.DataFrame) -> bool:
    """Whether two people's rows are all but never equal, so that an equal row is a copy.

    They are not if equal inputs come with different labels; or if the columns of the sample `x` take so few values.
    """
    distinct = prints.drop_duplicates()
    if distinct["x"].duplicated().sum() > 2 + len(distinct) / 1_000:
        return False
    sample = x[:: 1 + len(x) // _LOOKED_AT]
    columns = np.unique(sample.reshape(len(sample), -1)[:, :: 1 + x[0].size // 200], axis=0).T
    chance = np.prod([np.square(np.unique_counts(column).counts / len(column)).sum() for column in columns])
    return bool(chance * len(distinct) < 0.1)


def first_copies(prints: pd.DataFrame, identifying: bool) -> Bools:
    """Which rows count. Where equal rows are natural, only a whole set that was repeated is cut back."""
    kinds = prints.groupby(["x", "y"])
    counts = kinds["x"].transform("size").to_numpy()
    times = max(1, np.gcd.reduce(counts))
    if float(times) ** (1 - kinds.ngroups) > _BY_CHANCE:  # a few counts can share a factor by luck
        times = 1
    return np.asarray(kinds.cumcount().to_numpy() < (1 if identifying else counts // times))


def without_repeats(dataset: Dataset) -> tuple[Dataset, Ints]:
    """`dataset` with each site's rows once, before any is held out; and how many rows each site repeated."""
    assert dataset.sites is not None
    everyone = np.arange(len(dataset.labels))
    x = dataset.fit_encoding(everyone[: len(everyone) - dataset.test_rows]).inputs(everyone)
    identifying = are_identifying(x, prints := fingerprints(Examples(x, dataset.labels, everyone)))
    counts = np.ones(len(everyone), dtype=bool)
    for site in range(len(dataset.site_names)):
        own = (dataset.sites == site) & (everyone < len(everyone) - dataset.test_rows)
        counts[own] = first_copies(prints[own], identifying)
    kept = everyone[counts]

    def fit_encoding(rows: Ints) -> Encoding:
        encoding = dataset.fit_encoding(kept[rows])
        return replace(encoding, inputs=lambda wanted: encoding.inputs(kept[wanted]))

    groups = None if dataset.groups is None else dataset.groups[kept]
    own_rows = kept[: len(kept) - dataset.test_rows]
    smaller = replace(dataset, labels=dataset.labels[kept], groups=groups, sites=dataset.sites[kept])
    smaller = replace(smaller, fit_encoding=fit_encoding, dependence=dataset.dependence.of(own_rows))
    return smaller, np.bincount(dataset.sites[~counts], minlength=len(dataset.site_names))


def genuine(members: Sequence[Examples], held_out: Examples) -> list[Examples]:
    """Each member's rows once, and without copies of held-out rows, which a model would be paid to memorise."""
    scored, *prints = map(fingerprints, [held_out, *members])
    identifying = are_identifying(held_out.x, pd.concat([scored, *prints]))
    found = []
    for rows, own in zip(members, prints, strict=True):
        counts = first_copies(own, identifying) & ~(identifying & np.isin(own["x"], scored["x"]))
        found.append(rows if counts.all() else rows[np.flatnonzero(counts)])
    return found


def near_copies(members: Sequence[Examples], rng: np.random.Generator) -> list[tuple[int, int, float]]:
    """(member, other, the share of the member's rows that all but repeat one of the other's), where that is notable."""
    sample = Examples.join([rows[: 1 + 10 * _LOOKED_AT // len(members)] for rows in members])
    if not are_identifying(sample.x, fingerprints(sample)):
        return []
    flat = [rows.x.reshape(len(rows), -1).astype(np.float32, copy=False) for rows in members]
    if flat[0].shape[1] > _DIMENSIONS:
        projection = rng.standard_normal((flat[0].shape[1], _DIMENSIONS), np.float32)
        flat = [x @ projection for x in flat]
    flat = [np.unique(x, axis=0) for x in flat]
    queries = [rng.permutation(x)[: min(200, max(20, _MOST_QUERIES // len(flat)))] for x in flat]
    owners, asked = np.arange(len(flat)).repeat(list(map(len, queries))), np.concatenate(queries)
    found = []
    for other, rows in enumerate(flat):
        if len(rows) < 3:
            continue
        distances = np.concatenate(
            [_nearest(part, rows) for part in np.array_split(asked, 1 + len(asked) * len(rows) // 2**23)]
        )
        is_own = owners == other  # such a row finds itself first, and then shows what chance alone gives
        first, second = np.where(is_own[:, None], distances[:, 1:], distances[:, :2]).T
        shares = np.bincount(owners, first < _NEAR * second) / np.bincount(owners)
        luck = shares[other] + 2 * np.sqrt(shares[other] / np.bincount(owners))
        found += [(int(member), other, float(shares[member])) for member in np.flatnonzero(shares > luck + _NOTABLE)]
    return found


def _nearest(asked: Floats, rows: Floats) -> Floats:
    """Each asked row's distances to its three nearest `rows`."""
    squares = np.square(rows).sum(axis=1) - 2 * asked @ rows.T
    places = squares.argpartition(2, axis=1)[:, :3]
    distances: Floats = np.linalg.norm(asked[:, None] - rows[places], axis=2)
    return np.sort(distances)
