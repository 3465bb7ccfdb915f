"""Choosing the test rows and the server's validation rows."""

from dataclasses import dataclass

import numpy as np

from fedfair.config.run import RunConfig
from fedfair.data.dataset import FEWEST_PEOPLE, INDEPENDENT, Dataset, Dependence
from fedfair.data.partitions import rows_by_code
from fedfair.errors import InputError
from fedfair.randomness import generator
from fedfair.vectors import Ints

EVERY_ROW = -1
"""In place of a fold's number: the clients train on the held-out rows too."""
_VALIDATION_SHARE = 0.1
_MOST_VALIDATION = 5_000
_FEWEST_SPARE = 30


@dataclass(frozen=True)
class HeldOut:
    """Shuffled row numbers: the test set, the validation set, and what is left for clients."""

    test: Ints
    validation: Ints
    train: Ints
    """In a time series these are not shuffled: the latest comes first."""
    words: str


def hold_out(dataset: Dataset, config: RunConfig, fold: int = 0) -> HeldOut:
    """Set aside the test and validation rows: from every site in proportion, or from the end of a time series."""
    rng, sites, (people, times, words) = generator(config.seed, "hold-out"), dataset.sites, dataset.dependence
    own = len(dataset.labels) - dataset.test_rows
    rows: Ints = np.arange(own)[::-1] if dataset.in_time_order else in_turn(own, dataset.dependence, rng)
    test: Ints = own + rng.permutation(dataset.test_rows)
    if dataset.in_time_order or (dataset.test_rows and words == INDEPENDENT.words):
        words = "the end of the series" if dataset.in_time_order else "the data set's own"
    if sites is not None:  # rows that a user's lists give to nobody
        spare, rows = rows[sites[rows] < 0], rows[sites[rows] >= 0]
        if len(spare) >= _FEWEST_SPARE:
            if not dataset.test_rows:
                (test, spare), words = take(spare, 2 / 3), "some of those in no client's list"
            return HeldOut(test, spare[:_MOST_VALIDATION], rows, words)
    everyone = rows
    if not dataset.test_rows:
        test, rows = take(
            rows, 1 / config.folds if config.folds > 1 else dataset.test_share, sites, people, max(fold, 0)
        )
    share = min(_VALIDATION_SHARE, _MOST_VALIDATION / max(1, len(rows)))
    if dataset.in_time_order and config.stream.slices:  # a rule that validates must not see past the stream's slice
        validation, rows = (part[::-1] for part in take(rows[::-1], share))
    else:
        validation, rows = take(rows, share, sites, people)
    if len(test) * config.folds < FEWEST_PEOPLE or not len(test) or not len(validation) or not len(rows):
        count = f"{own} rows" if people is None else f"{people.max() + 1} groups of rows"
        raise InputError(f"{count} leave too few to test and validate on. Give at least 25, and 15 for each site.")
    rows = everyone if fold == EVERY_ROW else rows
    if dataset.in_time_order or people is not None or times is not None:
        # Curves and rules use the first rows only, which must speak for the rest.
        test, validation = rng.permutation(test), rng.permutation(validation)
        rows = rows if dataset.in_time_order else rng.permutation(rows)
    return HeldOut(test, validation, rows, words)


def in_turn(count: int, dependence: Dependence, rng: np.random.Generator) -> Ints:
    """The first `count` rows, in the order in which they are held out. Each person's are together."""
    people, times, _ = dependence
    if people is None and times is None:
        return rng.permutation(count)
    people = np.arange(count) if people is None else people[:count]
    keys = [rng.permutation(people.max() + 1)[people]]
    if times is not None:
        known = np.nan_to_num(times[:count], nan=float(np.nanmin(times)))
        keys.append(-np.bincount(people, known)[people] / np.bincount(people)[people])
    return np.lexsort(keys)


def take(
    rows: Ints, share: float, sites: Ints | None = None, people: Ints | None = None, fold: int = 0
) -> tuple[Ints, Ints]:
    """The part number `fold` of each site's rows, and the rest. A site with too few to fill a part gives none."""
    taken = np.zeros(len(rows), dtype=bool)
    for positions in [np.arange(len(rows))] if sites is None else rows_by_code(sites[rows]):
        if (size := share * len(positions) + 1e-9) >= 1:
            taken[positions[int(fold * size) : int((fold + 1) * size)]] = True
    if people is not None:  # each goes where its first row does
        _, first, person = np.unique(people[rows], return_index=True, return_inverse=True)
        taken = taken[first][person]
    return rows[taken], rows[~taken]
