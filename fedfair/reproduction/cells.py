"""The folder that `fedfair reproduce` writes, and reading it back. See docs/reproduce.md.

cells/COLUMN/ROW/VARIANT holds cell.json and a run folder for each seed. Everything at the top derives from those.
"""

import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self
from zlib import crc32

from fedfair.config.sources import read_toml
from fedfair.reproduction.preset import Preset, TomlValues, dotted, read_preset
from fedfair.storage.files import file_name, write_json
from fedfair.storage.results import is_finished, read_summary

OWN_PRESET = "preset.toml"
"""The copy of a user's preset."""


class SeedResult(NamedTuple):
    """One seed's finished run, as it was written. Both mappings go by dotted path."""

    path: Path
    config: dict[str, Any]
    summary: dict[str, Any]


@dataclass
class Cell:
    """One row in one column under one set of changes: what was asked of it, and what stopped it."""

    path: Path
    row: str
    column: str
    changes: TomlValues
    """The settings given in place of the preset's, by dotted path."""
    seeds: int
    skipped: str = ""
    failed: dict[str, str] = field(default_factory=dict)
    """The reason, by the name of the run's folder."""

    @classmethod
    def within(cls, folder: Path, row: str, column: str, changes: TomlValues, seeds: int) -> Self:
        """A cell in its place, which is named for its changes, so that no run ever replaces another."""
        words = file_name("-".join(f"{key}-{value}" for key, value in sorted(changes.items())))[:30]
        variant = f"{words}-{crc32(json.dumps(changes, sort_keys=True).encode()):08x}" if changes else "preset"
        return cls(folder / "cells" / column / row / variant, row, column, changes, seeds)

    def folder(self, seed: int) -> Path:
        return self.path / f"seed{seed}"

    @cached_property
    def trials(self) -> list[SeedResult]:
        """The runs that were finished when this was first asked, by rising seed."""
        found = [
            SeedResult(path, dict(dotted(read_toml(path / "config.toml"))), dict(dotted(read_summary(path))))
            for path in self.path.glob("seed*")
            if is_finished(path)
        ]
        return sorted(found, key=lambda trial: trial.config["seed"])

    def save(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_json(self.path / "cell.json", {each.name: getattr(self, each.name) for each in fields(self)[1:]})


@dataclass(frozen=True)
class Holdings:
    """What a reproduction's folder holds."""

    path: Path
    name: str
    quick: bool
    preset: Preset = field(repr=False)
    cells: list[Cell] = field(repr=False)
    """Every cell that was ever asked for, in the preset's order."""

    @cached_property
    def shown(self) -> dict[tuple[str, str], Cell]:
        """By row and column, the fullest runs: the most rounds, then the fewest changes, then the most seeds."""
        ranked = sorted(
            (cell for cell in self.cells if cell.trials),
            key=lambda cell: (cell.trials[0].config.get("rounds", 0), -len(cell.changes), len(cell.trials)),
        )
        fullest = {(cell.row, cell.column): cell for cell in ranked}
        return {(c.row, c.column): c for c in self.cells if fullest.get((c.row, c.column)) is c}


def read_holdings(folder: Path) -> Holdings:
    """A reproduction's folder, finished or not."""
    config = read_toml(folder / "config.toml")
    own = folder / OWN_PRESET
    preset = read_preset(own if own.exists() else config["preset"])
    cells = [
        Cell(record.parent, **json.loads(record.read_text(encoding="utf-8")))
        for column, row in product(preset.columns, preset.rows)
        for record in sorted((folder / "cells" / column / row).glob("*/cell.json"))
    ]
    return Holdings(folder, config["preset"], config["quick"], preset, cells)
