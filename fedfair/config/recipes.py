"""The defaults under which each kind of data learns with each model."""

from typing import Any, Literal

from fedfair.config.sources import merged

Kind = Literal["digits", "pictures", "features", "text", "load", "order-book"]
"""Grey 28×28 images; other images; rows of numbers, tables included; sentences; and the two time series."""

_BY_KIND: dict[Kind, dict[str, Any]] = {
    "digits": {"model": "cnn", "rounds": 60},
    "pictures": {"model": "cnn", "rounds": 60, "batch_size": 64},
    "features": {"model": "logistic", "rounds": 30},
    "text": {"model": "cnn", "rounds": 10, "clients": 5, "examples": 8_000, "optimizer": "adam", "batch_size": 128},
    "load": {"model": "mlp", "rounds": 30, "batch_size": 64, "optimizer": "adam"},
    "order-book": {"model": "mlp", "rounds": 30, "batch_size": 64, "optimizer": "adam"},
}
_BY_DATASET: dict[str, dict[str, Any]] = {  # `examples` holds outside streams, and as far as the rows reach
    "mnist-sample": {"model": "mlp", "rounds": 30, "examples": 6_000},
    "mnist": {"examples": 6_000},
    "fashion-mnist": {"examples": 6_000},
    "cifar10": {"examples": 20_000},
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
    ("text", "cnn"): {"lr": 0.002},
    ("text", "mlp"): {"lr": 0.001},
    ("text", "logistic"): {"lr": 0.01},
}
_SAFE_RATES = {"sgd": 0.05, "adam": 0.001}
"""For a user's model, and for an optimiser other than the recipe's."""


def recipe(dataset: str, kind: Kind, model: str | None, optimizer: str | None = None) -> dict[str, Any]:
    """The defaults, in TOML shape, for `model` or else for the data's usual one."""
    defaults = _BY_KIND[kind] | _BY_DATASET.get(dataset, {})
    usual = defaults.get("optimizer", "sgd")
    safe = {"lr": _SAFE_RATES[optimizer or usual]}
    defaults = merged(safe | defaults, _BY_MODEL.get((kind, model or defaults["model"]), {}))
    return defaults if optimizer in (None, usual) else defaults | safe
