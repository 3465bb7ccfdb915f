"""Jiang et al., "Fair Federated Medical Image Segmentation via Client Contribution Estimation", CVPR 2023.

See docs/baselines.md.
"""

from typing import Literal

import numpy as np

from fedfair import Client, Decision, Replace, Round, Settings, Strategy
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Schema
from fedfair.valuation import lengths
from fedfair.vectors import Floats

from .members import refuse_games

_LEAST = 1e-3


class Testing(Client):
    """Reports how the model of the others, its companion, does on its rows."""

    @classmethod
    def check(cls, schema: Schema, config: RunConfig) -> None:
        refuse_games("fedce", schema)

    def report(self) -> dict[str, float]:
        if self.companion is None or not len(rows := self.examples()):
            return {}
        return {"score_without": self.task.score(self.trainer.logits(self.companion, rows.x, rows.x), rows.y)}


class FedCE(Strategy):
    """One model for all. A client weighs more where its update differs from the others', and where they fail it."""

    class Options(Settings):
        mode: Literal["times", "plus"] = "times"
        """How the two measures are combined."""

    options: Options
    local_training = Testing

    def setup(self) -> None:
        self.model = self.federation.initial
        self.weights = np.ones(self.clients) / self.clients
        self.turns, self.cosines, self.scores = np.zeros((3, self.clients))

    def decide(self, round_: Round) -> Decision:
        members, updates = round_.clients, round_.updates
        before = _shares(self.weights[members])
        others = round_.combined(before) - before[:, None].astype(np.float32) * updates
        self.turns[members] += 1
        self.cosines[members] += (updates * others).sum(axis=1) / np.maximum(lengths(updates) * lengths(others), 1e-30)
        self.scores[members] += [report.get("score_without", 0) for report in round_.reports] or 0
        novelty, error = (_shares(1 - total[members] / self.turns[members]) for total in (self.cosines, self.scores))
        weights = _shares(novelty * error if self.options.mode == "times" else novelty + error)
        self.weights[members] = weights * self.weights[members].sum()
        step = round_.combined(weights)
        self.companions |= {
            client: (self.model + (step - weight * update) / max(1 - weight, _LEAST)).astype(np.float32)
            for client, weight, update in zip(members.tolist(), weights, updates, strict=True)
        }
        self.model = self.model + step
        return Decision(dict.fromkeys(range(self.clients), Replace(self.model)), self.weights, shares=1.0)


def _shares(amounts: Floats) -> Floats:
    """They sum to 1, and none vanishes."""
    floored: Floats = np.maximum(amounts / (amounts.sum() or 1), _LEAST)
    floored /= floored.sum()
    return floored
