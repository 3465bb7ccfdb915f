"""The settings of `fedfair acquire`."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from fedfair.config.table import Budget, GapMetric, TableSettings, Text, Texts

AcquisitionMethod = Literal["inf-acq", "one-shot", "random", "deepdiver", "retrain"]


class AcquireSettings(TableSettings):
    """Which rows to add to one table, so that its logistic model treats groups alike."""

    method: AcquisitionMethod = "inf-acq"
    """How rows are chosen: inf-acq (the default), one-shot, random, deepdiver or retrain."""
    metric: GapMetric = "demographic-parity"
    """demographic-parity (the default), equal-opportunity, equalised-odds or predictive-parity."""
    budget: Budget = 0.1
    """The most rows to acquire, as a share of the training rows: 0.1, the default, or 10%."""
    rows: PositiveInt | None = None
    """The most rows to acquire, as a count, in place of the budget."""
    price: Text = None
    """The column of each row's price, in the pool or, without one, in the table. The model does not see it."""
    money: NonNegativeFloat | None = None
    """The most to spend, in place of the budget in rows. Rows are ranked by their effect for their price."""
    estimator: str = ""
    """A scikit-learn classifier to measure the result with, as file.py:name; by default the logistic model."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of the split, the bootstrap and any random choice."""
    data_dir: Path | None = None
    """Where named tables are looked for, then downloaded to; by default FEDFAIR_DATA or ~/.cache/fedfair."""
    held_out: float = Field(0.3, ge=0.05, le=0.9)
    """The share of the table that only measures the result."""
    balance: bool | None = None
    """Weigh the two outcomes equally, and score balanced accuracy; by default where one has over 80% of the rows."""
    l2: float = Field(1.0, ge=1e-4, le=1e9)
    """The penalty on the model's weights; scikit-learn's C is its inverse."""
    tolerance: float = Field(0.01, ge=0, lt=1)
    """inf-acq stops once the gap on the training rows is this small."""
    coverage: PositiveInt | None = None
    """τ, the rows that deepdiver wants of every pattern; by default 5% of the training rows."""
    attributes: Texts = ()
    """The columns of deepdiver's patterns; by default the categories. Numbers are cut into thirds."""
