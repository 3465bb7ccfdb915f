"""FedRAC (CVPR 2026): rolling submodels. See docs/baselines.md."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from fedfair.vectors import Bools, Floats

from .submodels import Submodels


class FedRAC(Submodels):
    """Each client gets as many of the least-used hidden units as its standalone score has earned."""

    class Options(Submodels.Options):
        beta: NonNegativeFloat = 80.0
        """A client's reputation is exp(β · (its standalone score − the best))."""
        steps: PositiveInt = 50
        """How many sizes of submodel are scored each round."""
        late: PositiveInt = 100
        """After this round, more of the full model's score is held back."""

    options: Options

    def setup(self) -> None:
        super().setup()
        self.uses = np.zeros(self.units.count)

    def allot(self, number: int, contributions: Floats) -> Bools:
        options, ranks = self.options, np.argsort(np.argsort(self.uses, kind="stable"))
        sizes = np.unique(np.ceil(np.linspace(0, len(ranks), options.steps + 1)[1:]))
        scores = np.array(self.federation.validate([self.submodel(ranks < size) for size in sizes], options.rows))
        held_back = (0.2 if number < options.late else 0.8) * (1 - 1 / np.log(0.3 * (number + 1) + 3))
        reputations = np.exp(options.beta * (contributions - contributions.max()))
        targets = contributions + scores[-1] * (1 - held_back) * reputations
        # The largest submodel that scores no more than the target, and none smaller than a lesser client's.
        fitting = np.where(scores <= targets[:, None], sizes, sizes[0]).max(axis=1)
        order = np.argsort(contributions, kind="stable")
        fitting[order] = np.maximum.accumulate(fitting[order])
        kept: Bools = ranks < np.where(reputations < 1, fitting, sizes[-1])[:, None]
        self.uses += kept.sum(axis=0)
        return kept
