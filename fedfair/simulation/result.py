"""What `run` and `compare` return."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fedfair.metrics.summary import interval
from fedfair.reports import html, paper, terminal
from fedfair.storage.files import defined, write_csv, write_json
from fedfair.storage.results import FORMAT, Result, read_summary
from fedfair.storage.runs import CELL_KEYS, RunRecord


class Run(RunRecord, Result):
    """One simulation's results: `summary`, `config`, and the tables of docs/results-folder.md."""

    kind = "run"

    def write_report(self) -> None:
        html.write_run_report(self)

    def write_paper(self) -> None:
        paper.write_paper(self.path / "paper", [self])

    def print(self) -> None:
        terminal.print_runs([self], self.path, by_client=True)


@dataclass(frozen=True)
class Comparison(Result):
    """The results of a grid of simulations."""

    kind = "comparison"

    path: Path
    runs: list[Run] = field(repr=False)
    failed: dict[str, str] = field(default_factory=dict)
    """Why some runs are missing, by the name of their folder."""

    @property
    def table(self) -> pd.DataFrame:
        """One row a run, as in comparison.csv."""
        return pd.DataFrame([run.row() | {"folder": run.path.name} for run in self.runs])

    @property
    def summary(self) -> dict[str, Any]:  # type: ignore[override]
        """The runs' folders, and each cell's figures as a mean over seeds with its 95% half-width."""
        cells = []
        for key, rows in self.table.groupby(CELL_KEYS, sort=False):
            cell: dict[str, Any] = dict(zip(CELL_KEYS, key, strict=True), seeds=rows["seed"].tolist())
            for name, values in rows.select_dtypes("number").drop(columns="seed").items():
                cell[str(name)] = dict(zip(("mean", "interval"), interval(values), strict=True))
            cells.append(defined(cell))
        return {
            "format": FORMAT,
            "kind": self.kind,
            "cells": cells,
            "runs": [r.path.name for r in self.runs],
            "failed": self.failed,
        }

    @classmethod
    def read(cls, folder: Path) -> Self:
        summary = read_summary(folder)
        return cls(folder, [Run.read(folder / name) for name in summary["runs"]], summary["failed"])

    def save(self) -> None:
        """Write the comparison's own report and table, and then its summary."""
        html.write_comparison_report(self.path, self.runs, self.failed)
        write_csv(self.path / "comparison.csv", self.table)
        write_json(self.path / "summary.json", self.summary)

    def write_report(self) -> None:
        for run in self.runs:
            run.write_report()
        self.save()

    def write_paper(self) -> None:
        paper.write_paper(self.path / "paper", self.runs)

    def print(self) -> None:
        terminal.print_runs(self.runs, self.path)
