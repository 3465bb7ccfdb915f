"""The data-size baseline of Xu et al., "Gradient-Driven Rewards …", NeurIPS 2021. See docs/baselines.md."""

import numpy as np

from fedfair import Round
from fedfair.vectors import Floats, Vector

from .masked import MaskedDownload
from .members import spread


class DW(MaskedDownload):
    """The more examples a client has trained on, the more of the aggregate it gets."""

    def setup(self) -> None:
        self.examples = np.zeros(self.clients)

    def judge(self, round_: Round, aggregate: Vector) -> tuple[Floats, Floats]:
        self.examples[round_.clients] += round_.sizes
        return spread(round_.weights, round_.clients, self.clients), self.examples
