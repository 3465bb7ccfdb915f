"""Lyu, Xu and Wang, "Collaborative Fairness in Federated Learning", 2020. See docs/baselines.md."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from fedfair import Add, Decision, InputError, Round, Settings, Strategy
from fedfair.valuation import largest_entries
from fedfair.vectors import Floats, Ints


class CFFL(Strategy):
    """Clients keep their own update, and get more of the others' the better their model validates."""

    class Options(Settings):
        clip: PositiveFloat = 0.01
        """Every entry of an update is cut to between minus and plus this."""
        theta: float = Field(1.0, gt=0, le=1)
        """θ, the share of its update that a client uploads."""
        memory: float = Field(0.8, ge=0, lt=1)
        """The share of its reputation r that a client keeps each round."""
        c: float = Field(1.0, gt=0, le=500)
        """The c of sinh(c·r), which widens the gaps in reputation anew each round."""
        threshold: Annotated[float, Field(ge=0, lt=1)] | Literal["auto"] = "auto"
        """A client is dropped below this share of the mean reputation; auto is 1/3, or 1/6 under cla."""
        rows: PositiveInt = 500
        """The validation rows that models are scored on."""

    options: Options

    def setup(self) -> None:
        [score] = self.federation.validate([self.federation.initial], self.options.rows)
        if score < 0:
            raise InputError(
                f"cffl shares reputation in proportion to validation scores, and those of "
                f"{self.federation.config.dataset} are below 0. Use cgsv, eci or gog."
            )
        usual = 1 / 6 if self.federation.config.partition == "cla" else 1 / 3
        self.threshold = usual if self.options.threshold == "auto" else self.options.threshold
        self.reputation = np.full(self.clients, 1 / self.clients)
        self.examples = np.zeros(self.clients)

    def decide(self, round_: Round) -> Decision:
        options, size = self.options, len(self.federation.initial)
        rewards = dict(zip(round_.clients.tolist(), map(Add, round_.updates), strict=True))  # for those dropped
        inside = self.reputation[round_.clients] > 0
        members, sizes = round_.clients[inside], round_.sizes[inside]
        self.examples[members] += sizes

        kept = uploads = np.clip(round_.updates[inside], -options.clip, options.clip)
        if options.theta < 1:
            uploads = np.array([largest_entries(update, np.array([options.theta]), [size])[0] for update in kept])
        models = [self.held[client] + upload for client, upload in zip(members, uploads, strict=True)]
        self._rate(round_.number, members, np.maximum(self.federation.validate(models, options.rows), 0))

        staying = self.reputation[members] > 0
        weights = (staying * sizes / max(1, sizes[staying].sum())).astype(np.float32)
        most = max(1, self.examples[self.reputation > 0].max())
        shares = self.reputation / self.reputation.max() * self.examples / most
        downloads = largest_entries(weights @ uploads, shares[members], [size])
        for row in np.flatnonzero(staying):
            download = np.asarray(downloads[row])
            others = download - (download != 0) * weights[row] * uploads[row]
            rewards[members[row]] = Add(kept[row] + others)
        return Decision(rewards, self.reputation, shares)

    def _rate(self, number: int, members: Ints, scores: Floats) -> None:
        """Update the reputations. A client that falls below the threshold has 0 from then on."""
        memory, reputation = self.options.memory, self.reputation.copy()
        if scores.any():
            reputation[members] = memory * reputation[members] + (1 - memory) * scores / scores.sum()
        reputation = np.sinh(self.options.c * reputation)
        inside = reputation > 0
        for client in np.flatnonzero(inside & (reputation < self.threshold * reputation[inside].mean())).tolist():
            reputation[client] = 0
            self.notes.append(f"cffl dropped client {self.federation.names[client]} in round {number}.")
        self.reputation = reputation / reputation.sum()
        self.facts["dropped"] = int((reputation == 0).sum())
