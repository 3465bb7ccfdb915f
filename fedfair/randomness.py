"""Every random draw comes from (seed, purpose, client, round), so scheduling cannot change a result."""

from zlib import crc32

import numpy as np


def generator(seed: int, purpose: str, client: int = 0, round_: int = 0) -> np.random.Generator:
    """A fresh generator that depends on its arguments alone."""
    key = (crc32(purpose.encode()), client, round_)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
