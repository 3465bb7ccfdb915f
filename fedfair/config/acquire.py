"""The settings of `fedfair acquire`."""

from typing import Literal

GapMetric = Literal["demographic-parity", "equal-opportunity", "equalised-odds", "predictive-parity"]
