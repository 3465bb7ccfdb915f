"""The only package that speaks Flower: the strategy base, the ClientApp and the in-process Grid."""

import os

# Flower reads these as it is imported. fedfair's users hold private data, so nothing may call out.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"

from fedfair.federation.rewards import Add, Decision, Federation, Replace, Round
from fedfair.federation.strategy import Strategy

__all__ = ["Add", "Decision", "Federation", "Replace", "Round", "Strategy"]
