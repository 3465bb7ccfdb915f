"""From a selection of tables, rows and columns to the cells that it needs."""

import json
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from pydantic import Field

from fedfair import plugins
from fedfair.config.base import Settings
from fedfair.config.sources import merged
from fedfair.config.table import Texts
from fedfair.errors import InputError, unknown
from fedfair.reproduction.cells import Cell, Holdings
from fedfair.reproduction.jobs import method_sections, missing_data
from fedfair.reproduction.preset import Preset, TomlValues, dotted

_MACHINE = ("data_dir", "workers", "device", "runtime")
_NOT_QUICK = "--quick leaves it out, to stay short."


class Selection(Settings):
    """The part of a preset to run. What names nothing selects everything."""

    tables: Texts = ()
    rows: Texts = ()
    columns: Texts = ()
    seeds: int | None = Field(None, ge=1, le=1_000)

    def cells(self, preset: Preset) -> list[tuple[str, str]]:
        """The row and column of every cell that the selected tables read."""
        tables = [preset.tables[name] for name in _matching("table", self.tables, preset.tables)]
        rows, columns = _matching("row", self.rows, preset.rows), _matching("column", self.columns, preset.columns)
        read = {
            (preset.runs_of(row), column.partition("@")[0])
            for table in tables
            for row in table.rows
            for column in preset.columns_of(table)
            if row in rows
        }
        if found := [(row, column) for column in columns for row in preset.rows if (row, column) in read]:
            return found
        raise InputError("The selected tables have none of the selected rows and columns. Leave out --tables.")


def split_settings(given: TomlValues) -> tuple[TomlValues, TomlValues]:
    """The settings that change results, and those that only say where to run."""
    if chosen := given.keys() & {"strategy", "method", "seeds"}:
        raise InputError(f"A preset takes no setting {chosen.pop()}. Choose with --rows, --columns and --seeds.")
    machine = {key: value for key, value in given.items() if key in _MACHINE}
    # As JSON gives them back, so that the same changes always name the same folder.
    return json.loads(json.dumps({k: v for k, v in given.items() if k not in machine}, default=str)), machine


def asked_cells(
    folder: Path,
    preset: Preset,
    selection: Selection,
    changes: TomlValues,
    machine: TomlValues,
    *,
    quick: bool,
    before: Holdings | None,
) -> list[Cell]:
    """The cells of this call. One that selects nothing goes on with those that were asked for `before`."""
    held = [] if before is None else before.cells
    wanted = selection.cells(preset)
    if held and not (selection.tables or selection.rows or selection.columns):
        held_now = [cell for cell in held if cell.skipped != _NOT_QUICK]
        if not changes:
            return [Cell(c.path, c.row, c.column, c.changes, max(c.seeds, selection.seeds or 0)) for c in held_now]
        wanted = list(dict.fromkeys((cell.row, cell.column) for cell in held_now))

    @cache
    def shrunk(name: str) -> TomlValues:
        column = preset.columns[name]
        values = merged(preset.quick.settings, column.quick or {})
        if column.bundled and missing_data(preset, merged(preset.settings_of(name), machine)):
            return merged(values, column.bundled)
        return values

    cells, earlier = [], {cell.path: cell.seeds for cell in held}
    for row, column in wanted:
        own = _applying(preset, row, column, merged(shrunk(column), changes) if quick else changes)
        cell = Cell.within(folder, row, column, own, 0)
        usual = preset.quick.seeds if quick else preset.seeds
        cell.seeds = max(earlier.get(cell.path, 0), selection.seeds or earlier.get(cell.path, usual))
        cell.skipped = preset.columns[column].without.get(row, "")
        slow_row = not selection.rows and row not in (preset.quick.rows or preset.rows)
        slow_column = not selection.columns and preset.columns[column].quick is None
        if quick and (slow_row or slow_column) and cell.path not in earlier:
            cell.skipped = _NOT_QUICK
        cells.append(cell)
    return cells


def _matching(kind: str, patterns: tuple[str, ...], names: Iterable[str]) -> list[str]:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise unknown(kind, pattern, names)
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns or "*")]


def _applying(preset: Preset, row: str, column: str, changes: TomlValues) -> TomlValues:
    """The changes that make a difference to a cell, by dotted path."""
    method = plugins.short_name(preset.method(row))
    others = tuple(f"{section}." for section in method_sections(preset) - {method})
    fixed = dict(dotted({method: preset.rows[row].options}))
    usual = {"seed": 0} | dict(dotted(preset.settings_of(column)))
    return {
        key: value
        for key, value in dotted(changes)
        if not key.startswith(others) and key not in fixed and (key, value) not in usual.items()
    }
