"""fedfair run --model examples/model.py:small --set small.width=16"""

from torch import nn


def small(shape: tuple[int, ...], classes: int, *, width: int = 8) -> nn.Module:
    """A network for images of any size, with BatchNorm and dropout."""
    return nn.Sequential(
        *(nn.Conv2d(shape[0], width, 5, stride=2), nn.BatchNorm2d(width), nn.ReLU(), nn.AdaptiveAvgPool2d(6)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(36 * width, classes)),
    )


def resnet18(shape: tuple[int, ...], classes: int) -> nn.Module:
    """torchvision's ResNet-18, for any number of channels."""
    from torchvision import models

    network: nn.Module = models.resnet18(num_classes=classes)
    network.conv1 = nn.Conv2d(shape[0], 64, 7, stride=2, padding=3, bias=False)
    return network
