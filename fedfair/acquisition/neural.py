"""Influence for any torch classifier, by damped Gauss-Newton. Only this module of the package needs torch.

The network is linearised around its weights, as a logistic model of its margin for the favourable class.
Its Hessian is then JᵀDJ + damping·I, with J the margins' Jacobian and D = p(1 − p). That matrix is never
formed: conjugate gradients need only products with it, each about the cost of a pass over the rows.
"""

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, cg
from torch import Tensor, nn

from fedfair.vectors import Floats

_MOST_STEPS = 50
_RESIDUAL = 1e-2


class Linearised:
    """A network's margins on some rows, with products by their Jacobian."""

    def __init__(self, network: nn.Module, features: Floats, favourable: int) -> None:
        self._weights = [weight for weight in network.parameters() if weight.requires_grad]
        first = self._weights[0]
        logits = network(torch.as_tensor(features, dtype=first.dtype, device=first.device))
        others = torch.cat([logits[:, :favourable], logits[:, favourable + 1 :]], dim=1)
        # Over the best other class, so that a probability above one half is the network's own decision.
        self._margins = logits[:, favourable] - others.amax(dim=1)
        self.probabilities: Floats = self._margins.detach().sigmoid().cpu().numpy().astype(float)
        """Each row's chance of the favourable class."""

    def pulls(self, by_logit: Floats, trained: Floats, damping: float) -> Floats:
        """∇f·H⁻¹∇margin for every row, given f's derivative by each margin and how often each is trained on."""
        # Jᵀu is linear in u, so its own gradient gives Jv without forward-mode rules for every layer.
        probe = torch.zeros_like(self._margins, requires_grad=True)
        transposed = self._gradient(probe)

        def forward(direction: Floats) -> Floats:
            [moved] = torch.autograd.grad(transposed, probe, self._tensor(direction), retain_graph=True)
            return moved.cpu().numpy().astype(float)

        def backward(by_margin: Floats) -> Floats:
            return self._gradient(self._tensor(by_margin)).cpu().numpy().astype(float)

        curvature = trained * self.probabilities * (1 - self.probabilities)
        hessian = LinearOperator(
            (len(transposed),) * 2, lambda v: backward(curvature * forward(v)) + damping * v, dtype=np.float64
        )
        # Stopping early only damps the flattest directions further.
        solution, _ = cg(hessian, backward(by_logit), rtol=_RESIDUAL, maxiter=_MOST_STEPS)
        return forward(solution)

    def _gradient(self, by_margin: Tensor) -> Tensor:
        parts = torch.autograd.grad(
            self._margins,
            self._weights,
            by_margin,
            retain_graph=True,
            create_graph=by_margin.requires_grad,
            materialize_grads=True,
        )
        return torch.cat([part.reshape(-1) for part in parts])

    def _tensor(self, values: Floats) -> Tensor:
        return torch.as_tensor(values, dtype=self._margins.dtype, device=self._margins.device)
