"""Everything that imports Flower or Ray. The public names load on first use: see docs/flower.md."""

import os

import lazy_loader

# Flower reads these as it is imported. fedfair's users hold private data, so nothing may call out.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
