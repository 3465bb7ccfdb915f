"""Predicting with many models at once, doing the work for each distinct one a single time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from hashlib import sha256

import numpy as np

from fedfair.vectors import Floats, Vector

Predict = Callable[[Vector, Floats], Floats]
_ROWS_A_JOB = 1024  # fixed, so that the batches do not depend on the number of workers
_MODELS_AT_ONCE = 64
_WORTH_A_THREAD = 2**18
"""Weights × rows. With less, threads only take turns at Python's lock."""


class Evaluator[Score]:
    """Scores models on fixed inputs. It remembers the last call's models, since a stale model comes again."""

    def __init__(self, predict: Predict, pool: Executor, x: Floats, score: Callable[[Floats], Score]) -> None:
        self._predict = predict
        self._pool = pool
        self._chunks = np.split(x, range(_ROWS_A_JOB, len(x), _ROWS_A_JOB))
        self._score = score
        self._known: dict[bytes, Score] = {}

    def __call__(self, models: Sequence[Vector]) -> list[Score]:
        """The score of each model's answers."""
        models = list(models)  # the rows of a matrix must stay alive while their ids serve as keys
        objects = {id(model): model for model in models}
        digests = {key: sha256(np.ascontiguousarray(model).data).digest() for key, model in objects.items()}
        known = {digest: self._known[digest] for digest in digests.values() if digest in self._known}
        fresh = list({digests[key]: model for key, model in objects.items() if digests[key] not in known}.items())
        if len(self._chunks) == 1 and fresh and len(fresh[0][1]) * len(self._chunks[0]) < _WORTH_A_THREAD:
            known |= {digest: self._score(self._predict(model, self._chunks[0])) for digest, model in fresh}
            fresh = []
        for start in range(0, len(fresh), _MODELS_AT_ONCE):
            jobs = {
                digest: [self._pool.submit(self._predict, model, chunk) for chunk in self._chunks]
                for digest, model in fresh[start : start + _MODELS_AT_ONCE]
            }
            for digest, parts in jobs.items():
                known[digest] = self._score(np.concatenate([part.result() for part in parts]))
        self._known = known
        return [known[digests[id(model)]] for model in models]
