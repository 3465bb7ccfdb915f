"""A preset: the experiments of one paper as a grid of cells, and the tables that read them.

A row is a method and a column is a setting. Each cell is run once a seed, whichever tables show it.
"""

from collections.abc import Iterator, Mapping
from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from fedfair.config.base import Settings
from fedfair.config.sources import merged, read_toml
from fedfair.errors import InputError, unknown

Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9.-]{0,59}$")]
"""The name of a row, column or table. It names a folder or a file too."""
TomlValues = dict[str, Any]


class PresetRow(Settings):
    """A method."""

    label: str
    method: str = ""
    """The strategy, or what the preset's `measure` is given; by default the row's name."""
    options: TomlValues = Field(default_factory=dict)
    """The method's own settings, which nothing overrides."""
    of: Name | None = None
    """Run nothing, and show the `section` of this other row's runs."""
    section: Literal["", "tuned", "standalone"] = ""
    note: str = ""


class PresetColumn(Settings):
    """Data, clients and a way to train."""

    label: str
    settings: TomlValues = Field(default_factory=dict)
    quick: TomlValues | None = None
    """What --quick changes. Without it, --quick skips the column."""
    bundled: TomlValues | None = None
    """What --quick changes further where the data is not at hand."""
    without: dict[Name, str] = Field(default_factory=dict)
    """The rows that cannot run here, each with the reason."""
    note: str = ""


class Figure(Settings):
    """One number of a cell."""

    name: str
    key: str
    """Its dotted path in a run's summary. `{at}` stands for what follows the @ in a table's column."""
    scale: float = 1
    style: str = ".1f"
    level: bool = False
    """It is a score, and so is shown as the error where the metric is one."""


class Plot(Settings):
    """A table's first figure against `{at}`, at every point that the runs hold."""

    x: str
    y: str
    log: bool = False


class PresetTable(Settings):
    """One table or figure of the paper, or a further one of ours."""

    title: str
    caption: str
    source: str = ""
    """Where the published figures stand."""
    figures: list[Figure] = Field(min_length=1)
    rows: list[Name] = Field(min_length=1)
    columns: list[str] = Field(default_factory=list)
    """Names, or NAME@POINT for one point of a curve; by default every column."""
    point: str = "{at}"
    """How a column's heading shows its point."""
    upright: bool = False
    """Print the columns as rows, for a table with few methods and many columns."""
    published: list[list[str]] = Field(default_factory=list)
    """A line of column names, then a line for each row: its name, and its figures as they were printed."""
    plot: Plot | None = None

    def printed(self, row: str, column: str) -> str:
        """The published text of a cell, if there is one."""
        lines = {line[0]: dict(zip(self.published[0], line, strict=True)) for line in self.published[1:]}
        return lines.get(row, {}).get(column, "")


class Quick(Settings):
    """What --quick changes in every column."""

    seeds: int = Field(default=1, ge=1)
    rows: list[Name] = Field(default_factory=list)
    """The rows that it runs; by default all."""
    settings: TomlValues = Field(default_factory=dict)


class Preset(Settings):
    """The contents of a file such as experiments/neurips21.toml."""

    title: str
    description: str
    seeds: int = Field(default=3, ge=1)
    measure: str = ""
    """module:Class of what runs a cell, for experiments that are no federation."""
    settings: TomlValues = Field(default_factory=dict)
    rows: dict[Name, PresetRow]
    columns: dict[Name, PresetColumn]
    tables: dict[Name, PresetTable]
    quick: Quick = Quick()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        named = [row.of for row in self.rows.values() if row.of] + self.quick.rows
        for name, table in self.tables.items():
            if len({len(line) for line in table.published}) > 1 or [] in table.published:
                raise InputError(f"The published lines of the table {name} differ in length. Fill gaps with ''.")
            named += table.rows + [line[0] for line in table.published[1:]]
            for column in table.columns + (table.published[0][1:] if table.published else []):
                if column.partition("@")[0] not in self.columns:
                    raise unknown(f"column of the table {name}", column, self.columns)
        for row in named:
            if row not in self.rows:
                raise unknown("row", row, self.rows)
        return self

    def method(self, row: str) -> str:
        """What a row runs."""
        return self.rows[row].method or row

    def runs_of(self, row: str) -> str:
        """The row whose runs `row` shows."""
        return self.rows[row].of or row

    def columns_of(self, table: PresetTable) -> list[str]:
        """A table's columns, points included."""
        return table.columns or list(self.columns)

    def settings_of(self, column: str) -> TomlValues:
        """A column's settings, in their TOML shape."""
        return merged(self.settings, self.columns[column].settings)


def preset_names() -> list[str]:
    """The presets that come with fedfair."""
    held = (each.name for each in files("fedfair.experiments").iterdir())
    return sorted(name.removesuffix(".toml") for name in held if name.endswith(".toml"))


def read_preset(name: str | Path) -> Preset:
    """A preset of fedfair's by its name, or a user's by the path of its TOML file."""
    if isinstance(name, Path) or name.endswith(".toml"):
        return Preset.parse(read_toml(Path(name).expanduser()))
    if name not in preset_names():
        raise unknown("preset", name, preset_names())
    with as_file(files("fedfair.experiments") / f"{name}.toml") as path:
        return Preset.parse(read_toml(path))


def dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings as pairs of a dotted path and a value."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
