"""Wang et al., "FedSAC: Dynamic Submodel Allocation for Collaborative Fairness in Federated Learning", KDD 2024.

See docs/baselines.md.
"""

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from fedfair import InputError
from fedfair.vectors import Bools, Floats

from .submodels import Submodels

_AT_ONCE = 32


class FedSAC(Submodels):
    """Each client gets hidden units, from the least important up, to the total that its standalone score has earned."""

    class Options(Submodels.Options):
        beta: NonNegativeFloat = 10.0
        """A client's reputation is exp(β · (its standalone score − the best))."""
        every: PositiveInt = 10
        """The rounds between measurements of the units' importance."""

    options: Options

    def setup(self) -> None:
        super().setup()
        if self.federation.validation_loss is None:
            raise InputError("fedsac measures losses on the server's rows, and here it has none. Use fedrac.")

    def allot(self, number: int, contributions: Floats) -> Bools:
        if (number - 1) % self.options.every == 0:
            self.importance = self._importance()
        order = np.argsort(self.importance, kind="stable")
        totals = self.importance[order].cumsum()[np.argsort(order)]
        kept: Bools = totals <= np.exp(self.options.beta * (contributions - contributions.max()))[:, None] + 1e-9
        return kept

    def _importance(self) -> Floats:
        """Each unit's share of the rises in validation loss that losing one unit brings."""
        losses = self.federation.validation_loss
        assert losses is not None
        without = np.array_split(~np.eye(self.units.count, dtype=bool), 1 + self.units.count // _AT_ONCE)
        found = np.concatenate([losses(list(map(self.submodel, some)), self.options.rows) for some in without])
        rises = np.maximum(found - losses([self.model], self.options.rows), 1e-12)
        shares: Floats = rises / rises.sum()
        return shares
