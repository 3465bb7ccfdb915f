from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedfair.config.table import TableSettings
from fedfair.data.tables import load_table


@pytest.fixture
def loans():
    """A small clean table, with a column of each kind."""
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "id": np.arange(1001, 1041),
            "site": rng.choice(["North", "South"], 40),
            "sex": rng.choice(["Female", "Male"], 40),
            "age": rng.integers(20, 70, 40),
            "income": rng.uniform(9_000, 90_000, 40).round(2),
            "applied": (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 360, 40), "D")).strftime(
                "%Y-%m-%d"
            ),
            "city": rng.choice(["Köln", "New York, NY", "Zürich"], 40),
            "approved": rng.choice(["no", "yes"], 40),
        }
    )


@pytest.fixture
def load():
    """`load(source, **settings)`. Bytes, and text with line breaks, are first saved as a CSV file."""

    def load(source, site_column=None, label="approved", **settings):
        if isinstance(source, bytes) or (isinstance(source, str) and "\n" in source):
            Path("loans.csv").write_bytes(source if isinstance(source, bytes) else source.encode())
            source = "loans.csv"
        return load_table(source, TableSettings(label=label, **settings), site_column=site_column)

    return load


@pytest.fixture
def assert_read_right(loans):
    """Checks a table against what `loans` holds, worked out without the reader."""

    def check(table):
        features = table.features.rename(columns=str.lower)
        assert set(features) == {"site", "sex", "age", "income", "applied", "city"}
        for name in ("site", "sex", "city", "age", "income"):
            assert features[name].tolist() == loans[name].tolist()
        days = (pd.to_datetime(loans["applied"]) - pd.Timestamp("1970-01-01")).dt.days
        assert features["applied"].tolist() == days.tolist()
        assert table.labels.tolist() == (loans["approved"] == "yes").astype(int).tolist()
        assert len(table.frame) == len(loans)

    return check
