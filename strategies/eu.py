"""The Euclidean variant of Xu et al., "Gradient-Driven Rewards …", NeurIPS 2021. See docs/baselines.md."""

import numpy as np

from fedfair import Round
from fedfair.valuation import lengths
from fedfair.vectors import Floats, Vector

from .masked import MaskedDownload
from .members import spread


class EU(MaskedDownload):
    """The nearer a client's updates lie to the aggregate, the more of the aggregate it gets."""

    def setup(self) -> None:
        self.nearness = np.zeros(self.clients)

    def judge(self, round_: Round, aggregate: Vector) -> tuple[Floats, Floats]:
        own = lengths(round_.updates)
        farthest = own + lengths(aggregate[None])
        # 1 at the aggregate, and 0 opposite it. A zero update gets 0 too, though it often lies nearest of all.
        distance = np.divide(lengths(round_.updates - aggregate), farthest, out=np.ones_like(own), where=own > 0)
        nearness = np.maximum(1 - distance, 0)
        self.nearness[round_.clients] += nearness
        return spread(nearness, round_.clients, self.clients), self.nearness
