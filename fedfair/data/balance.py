"""Weighing classes equally where one is rare: the same rule for `run`, `compare` and `acquire`."""

import numpy as np

from fedfair.vectors import Floats, Ints

_LOPSIDED = 0.8


def is_lopsided(labels: Ints) -> bool:
    """Whether one class has so many of the rows that a model which never finds the others has a fine accuracy."""
    return bool(np.bincount(labels).max() > _LOPSIDED * len(labels))


def class_weights(labels: Ints, classes: int) -> Floats:
    """The weight of one row of each class, under which the classes count equally and the mean weight is 1."""
    shares = np.bincount(labels, minlength=classes) / len(labels)
    return np.divide(1 / np.count_nonzero(shares), shares, out=np.ones_like(shares), where=shares > 0)


def balance_note(labels: Ints, classes: tuple[str, ...]) -> str:
    """What to tell the reader of a result in which classes were weighed."""
    counts = np.bincount(labels)
    return (
        f"Always answering {classes[counts.argmax()]} would be right for {counts.max() / len(labels):.0%} of the rows. "
        "Training weighs the classes equally, and a score is balanced accuracy: the mean over classes of the "
        "share that is found. --set balance=false uses plain accuracy."
    )
