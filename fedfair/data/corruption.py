"""Making clients differ in the quality of their data."""

from dataclasses import replace
from functools import partial

import numpy as np

from fedfair.config.run import Level, RunConfig
from fedfair.data.dataset import Examples, Schema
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
        y[rows] = rng.integers(len(schema.classes), size=len(rows))
        return replace(data, y=y)
    x, shape = data.x.copy(), (len(rows), *data.x.shape[1:])
    if kind == "features":
        x[rows] += _FEATURE_SIGMA * rng.standard_normal(shape, dtype=np.float32)
    else:
        x[rows] *= rng.random(shape, dtype=np.float32) < 0.5
    return replace(data, x=x)
