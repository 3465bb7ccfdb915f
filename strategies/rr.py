"""The round-robin baseline of Xu et al., "Gradient-Driven Rewards …", NeurIPS 2021. See docs/baselines.md."""

import numpy as np

from fedfair import Round
from fedfair.vectors import Floats, Vector

from .masked import MaskedDownload


class RR(MaskedDownload):
    """Clients take the shares 1/N … 1 of the aggregate in turn, whatever they bring."""

    def judge(self, round_: Round, aggregate: Vector) -> tuple[Floats, Floats]:
        turns = (np.arange(self.clients) + round_.number - 1) % self.clients
        return np.full(self.clients, np.nan), turns + 1.0
