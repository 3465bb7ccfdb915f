"""What `run` and `compare` return."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
import tomli_w

from fedfair.config.run import RunConfig
from fedfair.config.sources import flattened
from fedfair.errors import InputError
from fedfair.metrics.differences import paired_differences
from fedfair.metrics.intervals import bounds, interval, possible_range
from fedfair.metrics.verdicts import group_trials, verdict_table
from fedfair.plugins import short_name
from fedfair.reports import html, paper, tables, terminal
from fedfair.reports.findings import findings
from fedfair.reports.page import filled
from fedfair.simulation.gathering import with_labels
from fedfair.storage.claims import first_difference
from fedfair.storage.files import defined, distinct_names, new_folder, write_csv, write_json, write_text
from fedfair.storage.results import FORMAT, Result, read_summary
from fedfair.storage.runs import CELL_KEYS, GROUP_KEYS, RunRecord, run_name

_MOST_SHOWN = 30


class Judged:
    """What is concluded from some runs: the same as in the terminal and the report."""

    runs: list[Run]

    @property
    def verdicts(self) -> pd.DataFrame:
        """One row for each strategy and member: better off, worse off, no clear change, or no verdict; and why."""
        return verdict_table(self.runs)

    @property
    def findings(self) -> list[str]:
        """The conclusions in sentences, partition by partition."""
        return [
            f"{heading}: {sentence}" if heading else sentence
            for heading, strategies in tables.headed(group_trials(self.runs)).items()
            for sentence in findings(strategies)
        ]

    def gather(self, results: Sequence[Result], out: Path | None) -> Result:
        """Copy their runs into a new comparison. Settings in which they differ name its conditions."""
        if others := [result for result in results if not isinstance(result, Judged)]:
            return others[0].gather(results, out)  # which says why not
        labelled = with_labels([run for result in results if isinstance(result, Judged) for run in result.runs])
        folder, runs = new_folder(out, "compare"), []
        for (run, config), name in zip(labelled, distinct_names(run_name(c) for _, c in labelled), strict=True):
            shutil.copytree(run.path, folder / name)
            write_text(folder / name / "config.toml", tomli_w.dumps(config))
            runs.append(replace(run, path=folder / name, config=config))
        (comparison := Comparison(folder, runs)).save()
        return comparison

    def _repr_html_(self) -> str:
        runs = self.runs
        return filled(
            "notebook.html",
            setting=tables.setting(runs),
            cautions=tables.notes(runs, "cautions"),
            frames=[tables.overall(runs), *([tables.by_client(runs[0]).head(_MOST_SHOWN)] if len(runs) == 1 else [])],
            findings=self.findings,
            legend=tables.legend(runs),
        )


class Run(RunRecord, Judged, Result):
    """One simulation's results: `summary`, `config`, and the tables of docs/results-folder.md."""

    kind = "run"

    @property
    def runs(self) -> list[Run]:  # type: ignore[override]
        return [self]

    def write_report(self) -> None:
        html.write_run_report(self)

    def write_paper(self) -> None:
        paper.write_paper(self.path / "paper", [self])

    def print(self) -> None:
        terminal.print_runs([self], self.path, by_client=True)


@dataclass(frozen=True)
class Comparison(Judged, Result):
    """The results of a grid of simulations."""

    kind = "comparison"

    path: Path
    runs: list[Run] = field(repr=False)
    failed: dict[str, str] = field(default_factory=dict)
    """Why some runs are missing, by the name of their folder."""

    @property
    def table(self) -> pd.DataFrame:
        """One row a run, as in comparison.csv. Each swept setting has a column, such as `set lr`."""
        return pd.DataFrame([run.row() | _swept(run) | {"folder": run.path.name} for run in self.runs])

    @property
    def differences(self) -> pd.DataFrame:
        """For each figure and pair of strategies, the difference paired by seed, with its 95% interval."""
        return paired_differences(self.runs)

    @property
    def summary(self) -> dict[str, Any]:  # type: ignore[override]
        """The runs' folders, and each cell's figures as a mean over seeds with its 95% interval."""
        cells = []
        for key, rows in self.table.groupby(CELL_KEYS, sort=False):
            cell: dict[str, Any] = dict(zip(CELL_KEYS, key, strict=True), seeds=rows["seed"].tolist())
            for name, values in rows.select_dtypes("number").filter(regex="^(?!seed$|set )").items():
                cell[str(name)] = bounds(*interval(values), possible_range(str(name), self.runs[0].summary["metric"]))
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
        runs = [Run.read(folder / name) for name in summary["runs"]]
        for path in sorted(folder.glob("*/summary.json")):
            if path.parent.name not in summary["runs"]:
                runs.append(_copied_in(Run.read(path.parent), runs))
        return cls(folder, runs, summary["failed"])

    def save(self) -> None:
        """Write the comparison's own report and table, and then its summary."""
        html.write_comparison_report(self.path, self.runs, self.failed)
        write_csv(self.path / "comparison.csv", self.table)
        if len(differences := self.differences):
            write_csv(self.path / "differences.csv", differences)
        write_json(self.path / "summary.json", self.summary)

    def write_report(self) -> None:
        for run in self.runs:
            run.write_report()
        self.save()

    def write_paper(self) -> None:
        paper.write_paper(self.path / "paper", self.runs)

    def print(self) -> None:
        terminal.print_runs(self.runs, self.path)


def _swept(run: Run) -> dict[str, Any]:
    paths = re.findall(r"(\S+?)=", run.config.get("condition", ""))
    paths += [
        f"{short_name(run.config['strategy'])}.{k}" for k in re.findall(r"(\S+?)=", run.config.get("variant", ""))
    ]
    settings = flattened(run.config)
    return {f"set {path}": settings[path] for path in paths if path in settings}


def _copied_in(run: Run, others: list[Run]) -> Run:
    """`run`, if it can stand in one table with `others`."""
    for other in others:
        if all(run.row()[key] == other.row()[key] for key in (*CELL_KEYS, "seed")):
            raise InputError(f"{run.path} repeats the run {other.path.name}. Move it out of the comparison.")
    like = max(others, key=lambda other: sum(other.row()[key] == run.row()[key] for key in GROUP_KEYS))
    shared = RunConfig.model_fields.keys() - {*CELL_KEYS, "seed", "variant"}
    if key := first_difference(*({k: v for k, v in each.config.items() if k in shared} for each in (run, like))):
        raise InputError(f"{run.path} differs from the other runs in {key}. Move it out of the comparison.")
    return run
