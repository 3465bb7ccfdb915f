"""The settings of `fedfair value`, beside those of the data and the model; and those of `fedfair share`."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from fedfair.config.base import Settings
from fedfair.config.run import Epsilon
from fedfair.config.table import TableSettings, Text, Texts, as_texts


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


class ShareSettings(TableSettings):
    """What the parties share, and how. Each kind takes the settings that name it."""

    seed: int | None = Field(None, ge=0, lt=2**63)
    """The seed of all draws; by default 0, but then noise that protects or withholds comes from the system."""
    promise: Literal["stable", "rational"] | None = None
    """estimate, effect, synthetic: nobody gets less than alone (rational), or than with its lessers (stable)."""
    rho: float | None = Field(None, ge=0, le=1)
    """estimate, effect, synthetic: at 0 all get the same, at 1 in proportion; by default the most that is promised."""
    game: Literal["surprise", "information", "log-loss", "hellinger", "chernoff"] | None = None
    """estimate: surprise (the default) or information. models: log-loss (the default), hellinger or chernoff."""
    dial: Literal["noise", "temper"] = "noise"
    """estimate: lower a reward by noise on the others' labels, or by tempering, which a party can undo."""
    epsilon: Annotated[tuple[Epsilon, ...], BeforeValidator(as_texts)] = ()
    """estimate: differential privacy for each party's rows: one ε for all, or one a party."""
    delta: float = Field(1e-5, gt=0, lt=0.1)
    """estimate: the δ of that guarantee."""
    bounds: Texts = ()
    """estimate, with epsilon: COLUMN=LOW:HIGH for the label and each column of numbers, from public knowledge."""
    noise: PositiveFloat | None = None
    """estimate: the label's deviation about the regression. experiments: a result's, as a share of the spread."""
    treatment: Text = None
    """effect: the column that says who was treated."""
    treated: Text = None
    """effect: its value for the treated; by default yes or 1."""
    error: Literal["sound", "authors"] = "sound"
    """effect: the standard error; the authors' leaves out the doubt about the fitted coefficients."""
    candidates: Path | None = None
    """synthetic: a table of synthetic rows to choose from; by default 10,000 from a mixture of Gaussians."""
    beta: PositiveFloat = 1.0
    """synthetic: how greedily rows are drawn; the larger, the fewer a reward needs."""
    rounds: int = Field(5, ge=1, le=100)
    """experiments: how many each party runs."""
    targets: Text = None
    """experiments: a yes/no column of the rows that a party cares about and cannot run; by default it does both."""
    weights: Annotated[tuple[PositiveFloat, ...], BeforeValidator(as_texts)] | Literal["dynamic"] = ()
    """experiments: each party's β, where a smaller one favours it; or dynamic, which favours those behind."""
    pay: Decimal | None = Field(None, ge=0, le=10**12, decimal_places=2)
    """models: an amount to split by the vendors' values."""
