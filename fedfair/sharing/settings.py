"""The settings of `fedfair value`, beside those of the data and the model."""

from decimal import Decimal
from typing import Literal

from pydantic import Field, PositiveInt

from fedfair.config.base import Settings


class ValueSettings(Settings):
    """How members are valued."""

    method: Literal["auto", "retrain", "summary"] = "auto"
    """retrain for each coalition; or summary, a quick stand-in. auto retrains if that takes about a minute."""
    solution: Literal["shapley", "banzhaf", "least-core", "leave-one-out"] = "shapley"
    """shapley (the default), banzhaf, least-core or leave-one-out."""
    coalitions: PositiveInt | None = Field(None, le=2**16)
    """About how many to evaluate; by default all for up to 10 members, then at least 1,024 and 30 a member."""
    pay: Decimal | None = Field(None, ge=0, le=10**12, decimal_places=2)
    """An amount to split by the members' shares."""
