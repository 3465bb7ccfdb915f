"""Wu et al., "Incentive-Aware Federated Learning with Training-Time Model Rewards", ICLR 2024.

See docs/baselines.md.
"""

from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from fedfair import Add, Decision, InputError, Replace, Round, Settings, Strategy

from .members import standalone_scores

_ROWS = 1_000


class IAFL(Strategy):
    """The more a client contributes, the more of the others' updates are averaged with its own."""

    class Options(Settings):
        kappa: float = Field(0.5, ge=0, le=1)
        """κ, the sharing: at 1, everyone gets every update."""
        recovery: float = Field(0.01, ge=0, le=1)
        """A client's chance, each round, of getting the top contributor's model."""
        contributions: tuple[NonNegativeFloat, ...] | Literal["standalone"] = "standalone"
        """Each one's standalone score; or one number a client; or [] for the examples that it has trained on."""

    options: Options
    needs_standalone = True

    def setup(self) -> None:
        given = self.options.contributions
        self.needs_standalone = given == "standalone"
        if given and given != "standalone" and (len(given) != self.clients or not any(given)):
            raise InputError(f"iafl.contributions needs {self.clients} numbers, one a client, and not all 0.")
        self.examples = np.zeros(self.clients)

    def decide(self, round_: Round) -> Decision:
        options, count, rng = self.options, len(round_.clients), self.rng("peers", round_.number)
        self.examples[round_.clients] += round_.sizes
        if options.contributions == "standalone":
            scores = standalone_scores(self, _ROWS)
            contributions = scores if scores.min() >= 0 else 1 + scores - scores.min()  # an error is stored negated
        else:
            contributions = np.array(options.contributions or self.examples)
        relative = contributions / (contributions[self.federation.members].max() or 1)
        shares = np.minimum(relative, 1) ** (1 - options.kappa)

        rewards = {}
        everyone = Add(round_.updates.mean(axis=0))
        for row, client in enumerate(round_.clients.tolist()):
            peers = int(np.ceil(shares[client] * (count - 1) - 1e-9))
            if peers == count - 1:
                rewards[client] = everyone
            else:
                weights = np.zeros(count)
                weights[(row + np.append(0, 1 + rng.permutation(count - 1)[:peers])) % count] = 1 / (peers + 1)
                rewards[client] = Add(round_.combined(weights))

        top = round_.clients[contributions[round_.clients].argmax()]
        lucky = round_.clients[self.rng("recovery", round_.number).random(count) < options.recovery]
        resets = dict.fromkeys(lucky.tolist(), Replace(self.held[top] + rewards[top].change))
        return Decision({**rewards, **resets}, relative, shares)
