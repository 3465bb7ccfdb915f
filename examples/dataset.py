"""fedfair run --dataset examples/dataset.py:rings --model mlp --set rings.rows=5000"""

import torch
from torch.utils.data import TensorDataset


def rings(*, rows: int = 3_000) -> TensorDataset:
    """Made-up points, labelled by the ring that they lie in."""
    points = torch.randn(rows, 2, generator=torch.Generator().manual_seed(0))
    return TensorDataset(points, torch.bucketize(points.square().sum(dim=1), torch.tensor([0.8, 2.2])))
