"""The folder that `fedfair acquire` writes, and the result that reads it back."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fedfair.acquisition import report
from fedfair.storage.files import write_csv, write_json
from fedfair.storage.results import Result, read_summary


@dataclass(frozen=True, eq=False, repr=False)
class Acquisition(Result):
    """Which rows to acquire, and what they buy on held-out rows."""

    kind = "acquisition"

    path: Path
    summary: dict[str, Any]
    """The contents of summary.json."""
    curve: pd.DataFrame
    """The gap and accuracy against the budget, with 95% intervals."""
    rows: pd.DataFrame
    """The rows to acquire, in order, with their estimated effect and original columns."""
    for_whole_table: pd.DataFrame | None = None
    """With a pool: the same for a model that trains on the held-out rows too, which leaves none to measure on."""

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each group's rates on the held-out rows, before and after."""
        return pd.DataFrame(self.summary["groups"]).astype({"before": float, "after": float})

    def save(self) -> None:
        """Write the tables and the report, then the summary, which marks the folder as complete."""
        write_csv(self.path / "acquired.csv", self.rows)
        if self.for_whole_table is not None:
            write_csv(self.path / report.WHOLE_TABLE, self.for_whole_table)
        write_csv(self.path / "curve.csv", self.curve)
        self.write_report()
        write_json(self.path / "summary.json", self.summary)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read back a folder that `fedfair acquire` wrote. The original columns of `rows` come as text."""
        summary = read_summary(folder)
        whole = None if summary["for_whole_table"] is None else _read_rows(folder / report.WHOLE_TABLE)
        return cls(folder, summary, pd.read_csv(folder / "curve.csv"), _read_rows(folder / "acquired.csv"), whole)

    def write_report(self) -> None:
        report.write_report(self.summary, self.curve, self.path)

    def print(self) -> None:
        report.print_summary(self.summary, self.path)

    def __repr__(self) -> str:
        return f"<Acquisition of {len(self.rows):,} rows by {self.summary['method']}, in {self.path}>"


def _read_rows(path: Path) -> pd.DataFrame:
    # Only our first columns are known to be numbers: an id of 007 and a country called NA must survive.
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    return rows.astype(dict(zip(rows, (int, int, float), strict=False)))
