"""The built-in networks. A factory takes one example's shape and the number of classes.

Their weights are stock layers', so that a saved model loads without fedfair. Pooling comes before the activation:
a rising activation commutes with the maximum, so the function is the paper's at a quarter of the work.
"""

from itertools import pairwise
from math import prod

from pydantic import PositiveInt
from torch import nn

from fedfair.config.recipes import DataKind
from fedfair.errors import InputError
from fedfair.training.models.text import TextCNN

_SMALLEST_SIDE = 16
_HIDDEN: dict[DataKind, tuple[int, ...]] = {"load": (100, 50), "order-book": (128, 64), "control": (64, 64)}


def cnn(shape: tuple[int, ...], classes: int, kind: DataKind = "pictures", vocabulary: int = 0) -> nn.Module:
    """The papers' network for the input: text, Atari frames, grey 28×28 images, or other images."""
    if vocabulary:
        return TextCNN(vocabulary, classes)
    if kind == "frames":
        return _atari_cnn(shape[0], classes)
    if len(shape) != 3 or min(shape[1:]) < _SMALLEST_SIDE:
        raise InputError(
            f"cnn needs images of at least {_SMALLEST_SIDE}×{_SMALLEST_SIDE}, and an example has shape {shape}. "
            "Use --model mlp or --model logistic."
        )
    return _mnist_cnn(classes) if shape == (1, 28, 28) else _cifar_cnn(shape, classes)


def mlp(
    shape: tuple[int, ...], classes: int, kind: DataKind = "features", *, hidden: tuple[PositiveInt, ...] = ()
) -> nn.Module:
    """One hidden layer of 64 ReLU units; two for the time series and CartPole; or the widths in `hidden`."""
    widths = (prod(shape), *(hidden or _HIDDEN.get(kind, (64,))))
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU())]
    return nn.Sequential(nn.Flatten(), *layers, nn.Linear(widths[-1], classes))


def logistic(shape: tuple[int, ...], classes: int) -> nn.Module:
    """One linear layer: logistic regression or, where there are no classes, linear regression."""
    return nn.Sequential(nn.Flatten(), nn.Linear(prod(shape), classes))


def _mnist_cnn(classes: int) -> nn.Module:
    return nn.Sequential(
        # The paper pads to 32×32, but its last two rows and columns feed only outputs that pooling drops.
        nn.ZeroPad2d((2, 0, 2, 0)),
        nn.Conv2d(1, 64, 3),
        nn.MaxPool2d(2),
        nn.Tanh(),
        nn.Conv2d(64, 16, 7),
        nn.MaxPool2d(2),
        nn.Tanh(),
        nn.Flatten(),
        nn.Linear(256, 200),
        nn.Tanh(),
        nn.Linear(200, classes),
    )


def _atari_cnn(frames: int, actions: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(frames, 32, 8, stride=4),
        nn.ReLU(),
        nn.Conv2d(32, 64, 4, stride=2),
        nn.ReLU(),
        nn.Conv2d(64, 64, 3),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(64 * 7 * 7, 512),
        nn.ReLU(),
        nn.Linear(512, actions),
    )


def _cifar_cnn(shape: tuple[int, ...], classes: int) -> nn.Module:
    positions = prod(((side - 4) // 2 - 4) // 2 for side in shape[1:])
    return nn.Sequential(
        nn.Conv2d(shape[0], 16, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(16, 32, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * positions, 120),
        nn.ReLU(),
        nn.Linear(120, 84),
        nn.ReLU(),
        nn.Linear(84, classes),
    )
