"""What happened to each client in each round: the source of rounds.csv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fedfair.errors import RunError
from fedfair.federation.round import Decision, Round
from fedfair.metrics.summary import TABLE_SCORES
from fedfair.vectors import Floats, Ints, Vector

_FIRST = ("value", "share", "selected", "score", "standalone", "staleness")
_TAKEN = {*_FIRST, *TABLE_SCORES, "round", "client", "kind", "size", "noise", "tuned", "online", "gain"}
_TAKEN |= {"gain_error", "own_rows", "own_score", "own_gain", "own_gain_error", "shapley", "leave_one_out"}
_COUNTS = {"selected": bool, "staleness": int}


class History:
    """Named (rounds × clients) arrays, NaN where nothing was recorded."""

    def __init__(self, rounds: int, clients: int) -> None:
        self._shape = rounds, clients
        self.columns: dict[str, Floats] = {name: np.full(self._shape, np.nan) for name in _FIRST}
        self.reported: dict[str, None] = {}
        """The columns that clients reported themselves, in order."""

    def record(self, round_: Round, decision: Decision) -> None:
        """Record who trained, what they reported, and what the strategy decided."""
        number, everyone = round_.number, np.arange(self._shape[1])
        if taken := decision.columns.keys() & {*_FIRST, "round", "client"}:
            raise ValueError(f"rounds.csv has a column {min(taken)} of its own; give yours another name")
        for name, values in {"value": decision.values, "share": decision.shares, **decision.columns}.items():
            self.put(name, number, values)
        self.put("selected", number, np.isin(everyone, round_.clients))
        waited = self.columns["staleness"][number - 2] + 1 if number > 1 else 1
        self.put("staleness", number, np.where(np.isin(everyone, list(decision.rewards)), 0, waited))
        for name in dict.fromkeys(name for report in round_.reports for name in report):
            if name in _TAKEN:
                raise RunError(f"A client reports {name!r}, which is a column of fedfair's own. Rename it.")
            self.reported[name] = None
            self.put(name, number, [report.get(name, np.nan) for report in round_.reports], round_.clients)

    def put(self, name: str, number: int, values: ArrayLike, clients: Ints | slice = slice(None)) -> None:
        """Record a column's entries for round `number`, counted from 1."""
        if name not in self.columns:
            self.columns[name] = np.full(self._shape, np.nan)
        self.columns[name][number - 1, clients] = values

    def mean(self, name: str) -> Floats:
        """Each client's mean over the rounds that have an entry."""
        return pd.DataFrame(self.columns[name]).mean().to_numpy()

    def last(self, name: str) -> Floats:
        """Each client's latest entry."""
        return pd.DataFrame(self.columns[name]).ffill().iloc[-1].to_numpy()

    def table(self, members: list[str] | list[int]) -> pd.DataFrame:
        """One row for every round and client."""
        rounds, clients = self._shape
        keys = {"round": np.arange(1, rounds + 1).repeat(clients), "client": members * rounds}
        entries = {name: values.ravel() for name, values in self.columns.items()}
        return pd.DataFrame(keys | entries).astype(_COUNTS)


class BestSeen:
    """Of the models that each client was sent, the one that did best at a glance."""

    def __init__(self, initial: Vector, clients: int) -> None:
        self.models = [initial] * clients
        self._scores = np.full(clients, -np.inf)

    def record(self, models: Sequence[Vector], scores: Sequence[float]) -> None:
        """Note the models that the clients hold now. Of two that do alike, the later is kept."""
        for client in np.flatnonzero(np.array(scores) >= self._scores).tolist():
            self.models[client], self._scores[client] = models[client], scores[client]
