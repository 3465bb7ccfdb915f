"""Song, Tong and Wei, "Profit Allocation for Federated Learning", IEEE Big Data 2019. See docs/baselines.md."""

import numpy as np
from pydantic import Field

from fedfair import Round
from fedfair.vectors import Floats, Vector

from .masked import MaskedDownload
from .members import spread
from .valuing import AccuracyOptions, Valuer


class ECI(MaskedDownload):
    """The more a client's updates have raised the validation score, the more of the aggregate it gets."""

    class Options(AccuracyOptions, MaskedDownload.Options):
        floor: float = Field(0.1, ge=0, le=1)
        """The least share. At 0, a client whose index falls below 0 stops learning."""

    options: Options

    def setup(self) -> None:
        self.valuer = Valuer(self, "accuracy", self.clients)
        self.model = self.federation.initial
        self.index = np.zeros(self.clients)

    def judge(self, round_: Round, aggregate: Vector) -> tuple[Floats, Floats]:
        values = self.valuer(round_, self.model, round_.weights).values
        self.model = self.model + aggregate
        self.index[round_.clients] += values
        merit = np.maximum(self.index, self.options.floor * self.index.max(initial=0))
        return spread(values, round_.clients, self.clients), merit
