"""What `value` and `share` return. See docs/valuation.md and docs/share.md."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fedfair.config.sources import read_toml
from fedfair.sharing import report, rewards_report
from fedfair.storage.files import write_csv, write_json
from fedfair.storage.results import Result, read_summary, reading
from fedfair.storage.runs import read_by_member, read_csv


@dataclass(frozen=True)
class Contributions(Result):
    """Each member's value, share and pay."""

    kind = "valuation"

    path: Path
    summary: dict[str, Any] = field(repr=False)
    config: dict[str, Any] = field(repr=False)
    clients: pd.DataFrame = field(repr=False)
    slices: pd.DataFrame = field(repr=False)
    """The score on each class and group, with everyone and without each member."""
    removals: pd.DataFrame = field(repr=False)
    """The score as the most, or the least, valued members leave."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        with reading(folder):
            summary = read_summary(folder)
            clients = read_by_member(folder / "clients.csv", summary["members"])
            slices = pd.read_csv(folder / "slices.csv", dtype={"name": str}, keep_default_na=False)
            slices["client"] = [summary["members"][number] for number in slices["client_id"]]
            return cls(
                folder, summary, read_toml(folder / "config.toml"), clients, slices, read_csv(folder / "removals.csv")
            )

    def save(self) -> None:
        """Write the tables and the report, then the summary, which marks the folder as complete."""
        for name in ("clients", "slices", "removals"):
            write_csv(self.path / f"{name}.csv", getattr(self, name))
        self.write_report()
        write_json(self.path / "summary.json", self.summary)

    def write_report(self) -> None:
        report.write_report(self)

    def print(self) -> None:
        report.print_values(self)


@dataclass(frozen=True)
class Sharing(Result):
    """Each party's value, and what it is worth alone and with its reward."""

    kind = "sharing"

    path: Path
    summary: dict[str, Any] = field(repr=False)
    clients: pd.DataFrame = field(repr=False)

    @property
    def rewards(self) -> dict[str, pd.DataFrame]:
        """Each party's file, by its name."""
        files = zip(self.summary["members"], self.summary["files"], strict=True)
        return {name: pd.read_csv(self.path / file) for name, file in files}

    @classmethod
    def read(cls, folder: Path) -> Self:
        summary = read_summary(folder)
        return cls(folder, summary, read_by_member(folder / "clients.csv", summary["members"]))

    def save(self) -> None:
        """Write the table and the report, then the summary, which marks the folder as complete."""
        write_csv(self.path / "clients.csv", self.clients)
        self.write_report()
        write_json(self.path / "summary.json", self.summary)

    def write_report(self) -> None:
        rewards_report.write_report(self.summary, self.clients, self.path)

    def print(self) -> None:
        rewards_report.print_rewards(self.summary, self.clients, self.path)
