"""Making clients differ in the quality of their data."""

from dataclasses import replace
from functools import partial

import numpy as np

from fedfair.config.run import Level, RunConfig
from fedfair.data.dataset import FIRST_WORD, PADDING, UNKNOWN, Examples, Schema
from fedfair.randomness import generator
from fedfair.vectors import Ints

_FEATURE_SIGMA = 1.2  # from the ICML'23 authors' code


def levels(config: RunConfig, client: int, round_: int) -> dict[str, float]:
    """The share of a client's examples that each kind of corruption has changed, in a round counted from 1."""

    def graded(level: Level) -> float:
        return level[client] if isinstance(level, tuple) else level * (client + 1) / config.clients

    progress = (round_ - 1) / max(1, config.rounds - 1)
    shares = {}
    for kind, first in config.noise:
        last = getattr(config.drift, kind)
        shares[kind] = graded(first) + (0 if last is None else progress * (graded(last) - graded(first)))
    return shares


def mean_level(config: RunConfig, client: int) -> float:
    """A client's shares, summed over the kinds of corruption and averaged over the rounds."""
    return sum(sum(levels(config, client, round_).values()) for round_ in (1, config.rounds)) / 2


def corrupted(data: Examples, schema: Schema, config: RunConfig, client: int, round_: int) -> Examples:
    """A client's `data` as it is in a round. A higher level changes the same rows in the same way, and more."""
    seeded = partial(generator, config.seed, client=client)
    for kind, share in levels(config, client, round_).items():
        if count := round(share * len(data)):
            rows = seeded(f"noisy {kind}").permutation(len(data))[:count]
            data = _changed(data, kind, rows, schema, seeded(f"noise of {kind}"))
    return data


def _changed(data: Examples, kind: str, rows: Ints, schema: Schema, rng: np.random.Generator) -> Examples:
    if kind == "labels":
        y = data.y.copy()
        classes = len(schema.classes)  # a regression's labels are standardised
        y[rows] = rng.integers(classes, size=len(rows)) if classes else rng.standard_normal(len(rows))
        return replace(data, y=y)
    x, shape = data.x.copy(), (len(rows), *data.x.shape[1:])
    if words := schema.vocabulary or schema.tokens:
        x[rows] = _garbled(x[rows], kind, words, rng)
    elif kind == "features":
        x[rows] += _FEATURE_SIGMA * rng.standard_normal(shape, dtype=np.float32)
    else:
        x[rows] *= rng.random(shape, dtype=np.float32) < 0.5
    return replace(data, x=x)


def _garbled(sentences: Ints, kind: str, vocabulary: int, rng: np.random.Generator) -> Ints:
    """Half the words become random ones, or go missing and become unknown."""
    draws = rng.integers(2 * max(1, vocabulary - FIRST_WORD), size=sentences.shape)
    others = np.minimum(FIRST_WORD + draws // 2, vocabulary - 1) if kind == "features" else UNKNOWN
    return np.where((sentences != PADDING) & (draws % 2 == 1), others, sentences)
