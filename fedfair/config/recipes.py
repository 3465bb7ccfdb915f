"""The defaults under which each kind of data learns with each model."""

from typing import Any, Literal

from fedfair.config.run import RunConfig

DataKind = Literal[
    "digits", "pictures", "scans", "features", "numbers", "text", "load", "order-book", "control", "frames"
]
"""Grey 28×28 images; other images; MedMNIST; rows of numbers, tables included; those with a number to predict;
sentences; the two time series; and games whose states are rows of numbers, or screens."""

FROM_THE_DATA = "model partition clients examples rounds batch_size optimizer lr eval_every folds balance"
"""The settings whose defaults differ between data sets."""
_GAME = {"clients": 5, "partition": "uni", "optimizer": "adam"}


_BY_KIND: dict[DataKind, dict[str, Any]] = {
    "digits": {"model": "cnn", "rounds": 60},
    "pictures": {"model": "cnn", "rounds": 60, "batch_size": 64},
    "scans": {"model": "cnn", "rounds": 20, "clients": 5, "examples": 10_000, "optimizer": "adam", "batch_size": 16},
    "features": {"model": "logistic", "rounds": 30},
    "numbers": {"model": "logistic", "rounds": 30, "optimizer": "adam"},
    "text": {"model": "cnn", "rounds": 10, "clients": 5, "examples": 8_000, "optimizer": "adam", "batch_size": 128},
    "load": {"model": "mlp", "rounds": 30, "batch_size": 64, "optimizer": "adam"},
    "order-book": {"model": "mlp", "rounds": 30, "batch_size": 64, "optimizer": "adam"},
    "control": _GAME | {"model": "mlp", "rounds": 20, "batch_size": 128},
    "frames": _GAME | {"model": "cnn", "rounds": 600, "lr": 2e-5, "lr_decay": 1.0},
}
_BY_DATASET: dict[str, dict[str, Any]] = {  # `examples` holds outside streams, and as far as the rows reach
    "mnist-sample": {"model": "mlp", "rounds": 30, "examples": 6_000},
    "mnist": {"examples": 6_000},
    "fashion-mnist": {"examples": 6_000},
    "cifar10": {"examples": 20_000},
}
_BY_MODEL: dict[tuple[DataKind, str], dict[str, Any]] = {
    ("digits", "cnn"): {"lr": 0.15},
    ("digits", "mlp"): {"lr": 0.1},
    ("digits", "logistic"): {"lr": 0.03},
    ("pictures", "cnn"): {"lr": 0.1},
    ("pictures", "mlp"): {"lr": 0.03},
    ("pictures", "logistic"): {"lr": 0.003},
    ("features", "mlp"): {"lr": 0.1},
    ("features", "logistic"): {"lr": 0.1},
    ("numbers", "mlp"): {"lr": 0.003},
    ("numbers", "logistic"): {"lr": 0.01},
    ("text", "cnn"): {"lr": 0.002},
    ("text", "mlp"): {"lr": 0.001},
    ("text", "logistic"): {"lr": 0.01},
    ("load", "mlp"): {"lr": 0.003},
    ("load", "logistic"): {"lr": 0.03},
    ("control", "mlp"): {"lr": 0.003},
}
_SAFE_RATES = {"sgd": 0.05, "adam": 0.001}
"""For a user's model, and for an optimiser other than the recipe's."""


def recipe(config: RunConfig, kind: DataKind) -> dict[str, Any]:
    """The defaults for the model that `config` names, or else for the data's usual one."""
    defaults = _BY_KIND[kind] | _BY_DATASET.get(config.dataset, {})
    chosen = config.with_defaults(defaults)
    safe = {"lr": _SAFE_RATES[chosen.optimizer]}
    if chosen.optimizer != defaults.get("optimizer", "sgd"):
        return defaults | safe
    return safe | defaults | _BY_MODEL.get((kind, chosen.model), {})
