"""Everything that imports Flower or Ray. The public names load on first use: see docs/flower.md."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Flower reads these as it is imported. fedfair's users hold private data, so nothing may call out.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"

if TYPE_CHECKING:
    from fedfair.flower.deployment import client_app, server_app
    from fedfair.flower.embedding import strategy

__all__ = ["client_app", "server_app", "strategy"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fedfair.flower' has no attribute {name!r}")
    return getattr(import_module(f"fedfair.flower.{'embedding' if name == 'strategy' else 'deployment'}"), name)
