"""fedfair run --client examples/client.py:Sparse --set Sparse.keep=0.05"""

import numpy as np

import fedfair
from fedfair.vectors import Vector


class Sparse(fedfair.Client):
    """Uploads only its largest entries, and carries the rest over to the next round."""

    class Options(fedfair.Settings):
        keep: float = 0.1

    def setup(self) -> None:
        self.owed: Vector = np.zeros_like(self.trainer.initial)

    def update(self, model: Vector) -> Vector:
        whole = super().update(model) + self.owed
        sent = np.where(abs(whole) >= np.quantile(abs(whole), 1 - self.options.keep), whole, 0)
        self.owed = whole - sent
        return sent
