"""The tables and summary of a run, and reading them back. See docs/results-folder.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from fedfair.config.run import DEFAULT_CLIENT
from fedfair.config.sources import flattened, read_toml
from fedfair.plugins import short_name
from fedfair.storage.files import as_text, file_name, write_csv, write_json
from fedfair.storage.results import read_summary, reading

GROUP_KEYS = ["partition", "client", "condition"]
"""Runs that agree in these differ only in their strategy and seed."""
CELL_KEYS = ["strategy", *GROUP_KEYS]
NAMED_COLUMNS = {"leaver": "members", "client": "members", "group": "groups"}
"""The columns that hold names, and the list in summary.json that their `*_id` columns point into."""
_NOT_FIGURES = {"format", "kind", "metric", "notes", "members", "sites", "deployed", "groups", "favourable", "versions"}
_NOT_FIGURES |= {
    "options",
    "cautions",
    "yardstick",
    "chance",
    "chance_margin",
    "untrained",
    "rounds",
    "rewards_online",
    "held_out",
}
_NOT_FIGURES |= {"privacy", "disclosure", "explanation"}
_TABLES = ("clients", "rounds", "partition")
_OPTIONAL_TABLES = ("groups", "leaving")


@dataclass(frozen=True)
class RunRecord:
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

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a finished run. Its tables may have been sorted in a spreadsheet, but must be whole."""
        with reading(folder):
            summary, config = read_summary(folder), read_toml(folder / "config.toml")
            rounds = summary.get("rounds", config["rounds"])
            tables = {
                name: read_by_member(folder / f"{name}.csv", summary["members"], rounds if name == "rounds" else 1)
                for name in _TABLES
            }
            optional = {name: _by_id(folder / f"{name}.csv", summary) for name in _OPTIONAL_TABLES}
        return cls(folder, summary | _unrecorded(summary, config, tables["partition"]), config, **tables, **optional)

    def save(self) -> None:
        """Write the tables, and then the summary."""
        for name in (*_TABLES, *_OPTIONAL_TABLES):
            if len(table := getattr(self, name)):
                write_csv(self.path / f"{name}.csv", table)
        write_json(self.path / "summary.json", self.summary)

    def row(self) -> dict[str, Any]:
        """This run's row of comparison.csv."""
        cell = {key: self.config.get(key, "") for key in (*CELL_KEYS, "seed")}
        flat = flattened({key: value for key, value in self.summary.items() if key not in _NOT_FIGURES})
        names = {key: short_name(cell[key]) for key in ("strategy", "partition", "client")}
        names["strategy"] = f"{names['strategy']} {self.config.get('variant', '')}".strip()
        return cell | names | {key.replace(".", "_"): np.nan if value is None else value for key, value in flat.items()}


def run_name(config: Mapping[str, Any]) -> str:
    """The name of a run's folder within a comparison, from its settings."""
    words = [short_name(config["strategy"]), config.get("variant"), short_name(config["partition"])]
    if config["client"] != DEFAULT_CLIENT:
        words.append(short_name(config["client"]))
    return "-".join([*map(file_name, filter(None, [*words, config.get("condition")])), f"seed{config['seed']}"])


def read_csv(path: Path) -> pd.DataFrame:
    """A table that fedfair wrote."""
    return pd.read_csv(path, engine="pyarrow")  # the engine that reads every float back exactly


def read_by_member(path: Path, members: list[Any], rounds: int = 1) -> pd.DataFrame:
    """A table with one row for each round and member, in that order."""
    table = read_csv(path)
    # A CSV cannot tell the member "007" from 7, or "NA" from nothing; the summary can.
    written = pd.read_csv(path, usecols=["client"], dtype=str, keep_default_na=False)["client"]
    ids = {spelled(str(name)): number for spelled in (str, as_text) for number, name in enumerate(members)}
    places = written.map(ids) + (table["round"] - 1) * len(members) if "round" in table else written.map(ids)
    if not np.array_equal(np.sort(places), np.arange(rounds * len(members))):
        raise ValueError(f"{path.name} does not have each member's rows once, under the names in summary.json")
    return table.iloc[np.argsort(places)].reset_index(drop=True).assign(client=members * rounds)


def _by_id(path: Path, summary: dict[str, Any]) -> pd.DataFrame:
    """A table whose `*_id` columns point into lists of the summary; empty if there is no such file."""
    if not path.exists():
        return pd.DataFrame()
    table = read_csv(path)
    named = {column: summary[names] for column, names in NAMED_COLUMNS.items() if column in table}
    table = table.sort_values([f"{column}_id" for column in named], ignore_index=True)
    return table.assign(**{column: [names[k] for k in table[f"{column}_id"]] for column, names in named.items()})


def _unrecorded(summary: dict[str, Any], config: dict[str, Any], partition: pd.DataFrame) -> dict[str, Any]:
    """What the summaries of fedfair 0.1.0 lack, as far as the rest of the folder tells it."""
    if "yardstick" in summary:
        return {}
    counts, chance = partition.filter(regex="^class ").sum(), None
    if len(counts):
        chance = 1 / len(counts) if summary["metric"] == "balanced-accuracy" else float(counts.max() / counts.sum())
    yardstick = config["strategy"] in ("standalone", "central")
    return {
        "model": short_name(config["model"]),
        "yardstick": yardstick,
        "chance": chance,
        "chance_margin": 0.03,
        "untrained": None,
    }


def model_file(client: int, member: object) -> str:
    """The name of a client's saved model. A `member` that has only a number is not named twice."""
    return f"client-{client}-{file_name(member)}.pt" if isinstance(member, str) else f"client-{client}.pt"
