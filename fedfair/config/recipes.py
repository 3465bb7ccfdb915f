"""The defaults under which each kind of data learns with each model."""

from typing import Any, Literal

from fedfair.config.sources import merged

Kind = Literal["digits", "pictures", "features"]
"""Grey 28×28 images; any other images; rows of numbers, tables included."""

_BY_KIND: dict[Kind, dict[str, Any]] = {
    "digits": {"model": "cnn", "rounds": 60},
    "pictures": {"model": "cnn", "rounds": 60, "batch_size": 64},
    "features": {"model": "logistic", "rounds": 30},
}
_BY_DATASET: dict[str, dict[str, Any]] = {
    "mnist-sample": {"model": "mlp", "rounds": 30},
}
_BY_MODEL: dict[tuple[Kind, str], dict[str, Any]] = {
    ("digits", "cnn"): {"lr": 0.15, "cgsv": {"gamma": 0.5}},
    ("digits", "mlp"): {"lr": 0.1},
    ("digits", "logistic"): {"lr": 0.03},
    ("pictures", "cnn"): {"lr": 0.1},
    ("pictures", "mlp"): {"lr": 0.03},
    ("pictures", "logistic"): {"lr": 0.003},
    ("features", "mlp"): {"lr": 0.1},
    ("features", "logistic"): {"lr": 0.1},
}
_USERS_MODEL = {"lr": 0.05}

PAPER_EXAMPLES = {"mnist-sample": 6_000, "mnist": 6_000, "fashion-mnist": 6_000, "cifar10": 20_000}
"""How much of a named set the clients get outside a stream. Other data is used whole."""


def recipe(dataset: str, kind: Kind, model: str | None) -> dict[str, Any]:
    """The defaults, in TOML shape, for `model` or else for the data's usual one."""
    defaults = _BY_KIND[kind] | _BY_DATASET.get(dataset, {})
    return merged(defaults, _BY_MODEL.get((kind, model or defaults["model"]), _USERS_MODEL))
