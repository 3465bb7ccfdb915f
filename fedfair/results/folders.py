"""The folders that a run and a comparison write, and reading them back. See docs/results-folder.md."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedfair.config.run import RunConfig
from fedfair.config.sources import read_toml
from fedfair.errors import InputError
from fedfair.plugins import short_name
from fedfair.results.files import file_name, write_csv, write_json
from fedfair.results.metrics import defined, interval

FORMAT = 1
CELL_KEYS = ["strategy", "partition", "client"]
NAMED_COLUMNS = {"leaver": "members", "client": "members", "group": "groups"}
"""The columns that hold names, and the list in summary.json that their `*_id` columns point into."""
_NOT_FIGURES = {"format", "kind", "metric", "notes", "members", "sites", "deployed", "groups", "favourable", "versions"}
_NOT_FIGURES |= {"options", "cautions"}
_TABLES = ("clients", "rounds", "partition")
_OPTIONAL_TABLES = ("groups", "leaving")


@dataclass(frozen=True)
class Run:
    """One simulation's results."""

    path: Path
    summary: dict[str, Any] = field(repr=False)
    config: dict[str, Any] = field(repr=False)
    clients: pd.DataFrame = field(repr=False)
    rounds: pd.DataFrame = field(repr=False)
    partition: pd.DataFrame = field(repr=False)
    """Each client's examples, counted by class."""
    groups: pd.DataFrame = field(repr=False)
    """How each client's groups fare; empty without a sensitive column."""
    leaving: pd.DataFrame = field(repr=False)
    """The others' scores without each member that `leave` named; empty if it named none."""

    def row(self) -> dict[str, Any]:
        """This run's row of comparison.csv."""
        cell = {key: self.config[key] for key in (*CELL_KEYS, "seed")}
        figures = {key: value for key, value in self.summary.items() if key not in _NOT_FIGURES}
        flat = pd.json_normalize(figures, sep="_").to_dict("records")[0]
        names = {key: short_name(cell[key]) for key in CELL_KEYS}
        names["strategy"] = f"{names['strategy']} {self.config.get('variant', '')}".strip()
        return cell | names | {str(key): np.nan if value is None else value for key, value in flat.items()}


@dataclass(frozen=True)
class Comparison:
    """The results of a grid of simulations."""

    path: Path
    runs: list[Run] = field(repr=False)
    failed: dict[str, str] = field(default_factory=dict)
    """Why some runs are missing, by the name of their folder."""

    @property
    def table(self) -> pd.DataFrame:
        """One row a run, as in comparison.csv."""
        return pd.DataFrame([run.row() | {"folder": run.path.name} for run in self.runs])

    @property
    def summary(self) -> dict[str, Any]:
        """The runs' folders, and each cell's figures as a mean over seeds with its 95% half-width."""
        cells = []
        for key, rows in self.table.groupby(CELL_KEYS, sort=False):
            cell: dict[str, Any] = dict(zip(CELL_KEYS, key, strict=True), seeds=rows["seed"].tolist())
            for name, values in rows.select_dtypes("number").drop(columns="seed").items():
                cell[str(name)] = dict(zip(("mean", "interval"), interval(values), strict=True))
            cells.append(defined(cell))
        return {
            "format": FORMAT,
            "kind": "comparison",
            "cells": cells,
            "runs": [r.path.name for r in self.runs],
            "failed": self.failed,
        }


def run_name(config: RunConfig) -> str:
    """The name of a run's folder within a comparison."""
    words = [short_name(config.strategy), config.variant, short_name(config.partition)]
    words += [short_name(config.client)] * (config.client != "honest")
    return "-".join([*map(file_name, filter(None, words)), f"seed{config.seed}"])


def is_finished(folder: Path) -> bool:
    """summary.json is written last, so it marks a whole folder."""
    return (folder / "summary.json").exists()


def write_run(run: Run) -> None:
    """Write a run's tables, and then its summary."""
    for name in (*_TABLES, *_OPTIONAL_TABLES):
        if len(table := getattr(run, name)):
            write_csv(run.path / f"{name}.csv", table)
    write_json(run.path / "summary.json", run.summary)


def write_comparison(comparison: Comparison) -> None:
    """Write a comparison's table, and then its summary."""
    write_csv(comparison.path / "comparison.csv", comparison.table)
    write_json(comparison.path / "summary.json", comparison.summary)


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of a finished folder whose format this version knows."""
    if not is_finished(folder):
        if (folder / "config.toml").exists():
            raise InputError(f"{folder} is not finished. Repeat its command with --out {folder} --resume.")
        raise InputError(f"{folder} holds no summary.json. Give a folder that fedfair wrote.")
    summary: dict[str, Any] = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    if summary["format"] > FORMAT:
        raise InputError(f"{folder} has format {summary['format']}, from a later fedfair. Upgrade to open it.")
    return summary


def read_run(folder: Path) -> Run:
    """A finished run."""
    summary = read_summary(folder)
    # A CSV cannot tell the member "007" from 7, or "NA" from nothing; the summary can.
    tables = {name: _read_csv(folder / f"{name}.csv") for name in _TABLES}
    for table in tables.values():
        table["client"] = summary["members"] * (len(table) // len(summary["members"]))
    for name in _OPTIONAL_TABLES:
        path = folder / f"{name}.csv"
        tables[name] = table = _read_csv(path) if path.exists() else pd.DataFrame()
        for column, names in NAMED_COLUMNS.items():
            if column in table:
                table[column] = [summary[names][number] for number in table[f"{column}_id"]]
    return Run(folder, summary, read_toml(folder / "config.toml"), **tables)


def _read_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, engine="pyarrow")  # the engine that reads every float back exactly


def read_comparison(folder: Path) -> Comparison:
    """A finished comparison."""
    summary = read_summary(folder)
    return Comparison(folder, [read_run(folder / name) for name in summary["runs"]], summary["failed"])
