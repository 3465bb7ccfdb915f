"""`fedfair.check`: whether plug-ins keep the contract of docs/extending.md."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fedfair.errors import InputError, RunError
from fedfair.federation.client import Client
from fedfair.simulation.api import run
from fedfair.simulation.progress import Progress
from fedfair.simulation.result import Run
from fedfair.vectors import Vector

_SMALL: dict[str, Any] = {
    "clients": 4,
    "examples": 400,
    "rounds": 4,
    "eval_every": 0,
    "standalone": False,
    "score_on": "validation",
}


class _Interrupted(KeyboardInterrupt):
    pass


class _Idle(Client):
    def update(self, model: Vector) -> Vector:
        return np.zeros_like(model)


def check(**settings: Any) -> list[str]:
    """Try the plug-ins among `settings`, which are those of `run`, on a small job.

    Returns what they were found to do. Raises `InputError` with the first thing that they do not do, and the mend.
    """
    small = {key: value for key, value in _SMALL.items() if key not in ("clients", "examples")}
    settings = (small if settings.keys() & {"dataset", "partition"} else _SMALL) | settings
    with TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in count())

        def trial(**more: Any) -> Run:
            more.setdefault("out", next(folders))
            return run(**settings | more)

        def resumed() -> Run:
            where: dict[str, Any] = {"out": next(folders), "checkpoint_every": 1e-9}
            with suppress(_Interrupted):
                trial(**where, on_round=_interrupt)
            return trial(**where, resume=True)

        first = _tried("run", lambda: trial(workers=1))
        for promise, again, mend in [
            ("give the same results twice", lambda: trial(workers=1), "Draw from self.rng, not a global generator."),
            ("give the same results on two workers", lambda: trial(workers=2), "Share nothing between clients."),
            ("resume from a checkpoint", resumed, "Keep all state in attributes of self."),
        ]:
            if not _same(first, _tried(promise, again)):
                raise InputError(f"The plug-in does not {promise}. {mend}")
        _tried("cope with clients that drop out", lambda: trial(drop_out=0.5))
        _tried("cope with an update of zeros", lambda: trial(mix=_Idle))
    return ["runs", "repeats", "does not depend on the workers", "resumes", "copes with drop-outs and zeros"]


def _tried(promise: str, trial: Callable[[], Run]) -> Run:
    try:
        return trial()
    except RunError as error:
        raise InputError(f"The plug-in does not {promise}. {error}") from error


def _interrupt(event: Progress) -> None:
    if event.round == event.config.rounds:
        raise _Interrupted


def _same(first: Run, second: Run) -> bool:
    models = [[path.read_bytes() for path in sorted(each.path.glob("models/*.pt"))] for each in (first, second)]
    return models[0] == models[1] and np.array_equal(first.rounds["value"], second.rounds["value"], equal_nan=True)
