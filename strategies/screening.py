"""Setting aside updates that are only noise. See docs/quality.md.

An update is part of the aggregate that it is compared with. So in the cosine games noise earns a value of its own,
which grows with the examples that its sender claims.
"""

from dataclasses import replace

import numpy as np

from fedfair import Round, Settings, Strategy
from fedfair.valuation import relatedness

_BEYOND_CHANCE = 6.0
"""Standard deviations. Noise passes in under one comparison of ten million."""
_WITNESSES = 32
_MOST_PARAMETERS = 2**20
"""Of a larger model only some are looked at, to spare memory."""
_FEWEST_PARAMETERS = 1_000
"""In a smaller model, even honest updates may not pass."""


class ScreenOptions(Settings):
    """Whether free riders are looked for."""

    screen: bool = True
    """Ignore a client for as long as none of its updates can be told from noise."""


class Screen:
    """Clears a client for good once an update of its own is related, beyond chance, to another client's."""

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy
        applies = strategy.options.screen and len(strategy.federation.initial) >= _FEWEST_PARAMETERS
        self.cleared = np.full(strategy.clients, not applies)
        self.named = np.zeros(strategy.clients, dtype=bool)

    def __call__(self, round_: Round) -> Round:
        """`round_` as if those not cleared had no examples and sent zeros."""
        suspects = np.flatnonzero(~self.cleared[round_.clients])
        if not len(suspects):
            return round_
        witnesses = self._strategy.rng("witnesses", round_.number).permutation(len(round_.clients))[:_WITNESSES]
        sample = round_.updates[:, :: 1 + round_.updates.shape[1] // _MOST_PARAMETERS]
        related = np.abs(relatedness(sample[suspects], sample[witnesses])) > _BEYOND_CHANCE
        self.cleared[round_.clients[suspects]] = (related & (suspects[:, None] != witnesses)).any(axis=1)

        # Where most clients fail, it is the test that fails, not they.
        heard = self.cleared[round_.clients]
        if heard.all() or self.cleared[self._strategy.federation.members].mean() < 0.5:
            return round_
        self._note(round_)
        return replace(round_, updates=round_.updates * heard[:, None], sizes=round_.sizes * heard)

    def _note(self, round_: Round) -> None:
        new = round_.clients[~(self.cleared | self.named)[round_.clients] & (round_.sizes > 0)]
        self.named[new] = True
        self._strategy.notes += [
            f"In round {round_.number}, client {self._strategy.federation.names[client]} sent what cannot be told "
            "from noise. It was valued at 0 and left out of the aggregate for as long as it did."
            for client in new
        ]
