"""What the server asks of a client, and what comes back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fedfair.valuation.summaries import Summary
from fedfair.vectors import Vector

HELD, ALONE = TRACKS = "model", "alone"
"""A client trains the model that it holds and, if the strategy asks, one of its own. The two share no state."""
COMPANION = "companion"


class Request(NamedTuple):
    round: int
    models: Mapping[str, Vector]
    """By track."""
    instructions: Mapping[str, Any]
    accepted: int
    """The last round whose reply the server accepted, or 0. The client goes on from its state after that round."""
    wants_loss: bool = False
    is_baseline: bool = False
    """The client trains for itself, so it has no reason to cheat or to disguise its update."""
    features: Vector | None = None
    """The weights of a feature map, if the client is to send its summary on it."""
    companion: Vector | None = None
    is_tuning: bool = False
    """One plain pass over the client's rows, which changes no state."""


class Reply(NamedTuple):
    updates: dict[str, Vector]
    """By track; and under `COMPANION`, any change to that."""
    size: int = 0
    loss: float | None = None
    report: Mapping[str, float] | None = None
    summary: Summary | None = None
