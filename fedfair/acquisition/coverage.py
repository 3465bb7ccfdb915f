"""DeepDiver: find the kinds of row that a table has too few of, and choose rows that supply them.

A pattern fixes some attributes. It is a maximal uncovered pattern (MUP) if fewer than a threshold of rows
match it, while each pattern with one of its attributes freed has at least that many. Attributes are
columns of codes, where -1 is missing and matches no pattern.
"""

from collections.abc import Mapping
from functools import reduce
from operator import and_

import numpy as np
from scipy.sparse import csc_array

from fedfair.errors import InputError
from fedfair.vectors import Bools, Ints

Pattern = tuple[tuple[int, int], ...]
"""The fixed (attribute, value) pairs, by rising attribute."""

MOST_PATTERNS = 1_000_000
"""The search examines at most this many patterns; past 20,000 rows, proportionally fewer."""
MOST_MATCHES = 50_000_000
"""The limit on pairs of a MUP and a pool row that matches it."""

_SIMPLER = "Name fewer columns with --set attributes=A,B,C, or raise --set coverage."


def uncovered_patterns(attributes: Ints, threshold: int) -> dict[Pattern, int]:
    """Every MUP, with the number of rows that match it."""
    if len(attributes) < threshold:
        return {(): len(attributes)}
    bitmaps = _bitmaps(attributes)
    limit = MOST_PATTERNS * 20_000 // max(len(attributes), 20_000)
    covered: set[Pattern] = {()}
    found: dict[Pattern, int] = {}
    examined = 0

    def dive(pattern: Pattern, matching: int, options: list[tuple[int, int]]) -> None:
        # Only earlier attributes extend a pattern, so all of its parents are settled before it is reached.
        nonlocal examined
        examined += len(options)
        if examined > limit:
            raise InputError(
                f"The method deepdiver examines at most {limit:,} patterns on {len(attributes):,} rows, and "
                f"these {attributes.shape[1]} attributes have more. {_SIMPLER}"
            )
        still_open: list[tuple[int, int]] = []
        for pair in options:
            child = (pair, *pattern)
            if any(child[:freed] + child[freed + 1 :] not in covered for freed in range(1, len(child))):
                continue  # it lies under a MUP that is already found
            rows = matching & bitmaps[pair]
            if (count := rows.bit_count()) < threshold:
                found[child] = count
                continue
            covered.add(child)
            dive(child, rows, [earlier for earlier in still_open if earlier[0] < pair[0]])
            still_open.append(pair)

    dive((), _bitmap(np.ones(len(attributes), dtype=bool)), sorted(bitmaps))
    return found


def fill_deficits(
    deficits: Mapping[Pattern, int], pool: Ints, budget: int, random: np.random.Generator
) -> tuple[Ints, bool]:
    """Pool rows, each in turn one that matches the most patterns still short; and whether none is short."""
    short = np.fromiter(deficits.values(), dtype=np.int64, count=len(deficits))
    shuffled = random.permutation(len(pool))
    by_pattern = _matches(list(deficits), pool[shuffled])
    by_row = by_pattern.tocsr()
    scores = np.diff(by_row.indptr)
    chosen: list[int] = []
    # Scores only fall, so one sweep over the leaders serves until none of them leads.
    while len(chosen) < budget and (top := scores.max(initial=0)) > 0:
        for row in np.flatnonzero(scores == top):
            if scores[row] == top and len(chosen) < budget:
                chosen.append(int(row))
                scores[row] = 0
                patterns = by_row.indices[by_row.indptr[row] : by_row.indptr[row + 1]]
                short[patterns] -= 1
                for filled in patterns[short[patterns] == 0]:
                    scores[by_pattern.indices[by_pattern.indptr[filled] : by_pattern.indptr[filled + 1]]] -= 1
    return shuffled[chosen], bool((short <= 0).all())


def _matches(patterns: list[Pattern], pool: Ints) -> csc_array[np.bool_]:
    """Which pool row matches which pattern."""
    bitmaps, everyone = _bitmaps(pool), _bitmap(np.ones(len(pool), dtype=bool))
    rows, ends = [np.zeros(0, dtype=np.int32)], [0]
    for pattern in patterns:
        matching = reduce(and_, (bitmaps.get(pair, 0) for pair in pattern), everyone)
        packed = np.frombuffer(matching.to_bytes(len(pool) // 8 + 1, "little"), dtype=np.uint8)
        rows.append(np.flatnonzero(np.unpackbits(packed, bitorder="little").view(bool)).astype(np.int32))
        ends.append(ends[-1] + len(rows[-1]))
        if ends[-1] > MOST_MATCHES:
            raise InputError(
                f"The method deepdiver holds at most {MOST_MATCHES:,} matches between rows and uncovered "
                f"patterns, and these {len(patterns):,} patterns have more. {_SIMPLER}"
            )
    entries = np.ones(ends[-1], dtype=bool), np.concatenate(rows), np.array(ends, dtype=np.int32)
    return csc_array(entries, shape=(len(pool), len(patterns)))


def _bitmaps(attributes: Ints) -> dict[tuple[int, int], int]:
    """For each (attribute, value) that occurs, its rows as the bits of one integer."""
    return {
        (attribute, int(value)): _bitmap(column == value)
        for attribute, column in enumerate(np.ascontiguousarray(attributes.T))
        for value in np.unique(column[column >= 0])
    }


def _bitmap(rows: Bools) -> int:
    return int.from_bytes(np.packbits(rows, bitorder="little").tobytes(), "little")
