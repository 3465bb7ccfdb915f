"""One file or DataFrame as a `Source`, whatever its format."""

import struct
from collections.abc import Sequence
from io import StringIO
from pathlib import Path

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from fedfair.config.table import TableSettings
from fedfair.data.tables.delimited import read_grid
from fedfair.data.tables.header import find_table, name_columns, without_empty_rows
from fedfair.data.tables.numbers import shown_decimal
from fedfair.data.tables.sizes import PARQUET, check_file
from fedfair.data.tables.source import Decimal, Origin, Source, check_size
from fedfair.data.tables.spelling import find_column, listing, match_column, name_key, tidy
from fedfair.errors import InputError
from fedfair.expansion import DAMAGED, PACKED

TEXT = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", *PACKED)
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SUFFIXES = (*TEXT, *WORKBOOK, *PARQUET, ".dta", ".arff")

MOST_BYTES = 1_000_000_000
MOST_WORKBOOK_BYTES = 100_000_000


def read_file(path: Path, settings: TableSettings, expected: Sequence[str], notes: list[str]) -> Source:
    """The table in `path`. `expected` holds column names that help to find its sheet and header."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path.name} is not a kind of table that fedfair reads: {', '.join(SUFFIXES)}.")
    try:
        check_bytes(path.name, path.stat().st_size, MOST_WORKBOOK_BYTES if suffix in WORKBOOK else MOST_BYTES)
        check_file(path)
        if suffix not in TEXT + WORKBOOK:
            return read_frame(_read_typed(path, suffix), path.name, settings, expected, notes)
        usual: Decimal | None = None
        if suffix in WORKBOOK:
            grid = _read_workbook(path, settings, expected, notes)
        else:
            grid, separator = read_grid(path, settings.encoding, notes)
            usual = "point" if separator == "," else None
    except (CalamineError, pa.ArrowException, *DAMAGED) as error:
        raise InputError(
            f"{path.name} is damaged, locked or not a real {suffix} file ({error}). Save it again."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the file.") from error
    grid = _with_names(grid, path.name, settings, expected) if settings.names else grid
    frame = _renamed(find_table(grid, path.name, [*expected, *settings.renames], notes), path.name, settings)
    return Source.of(frame, Origin(path.name, settings.decimal or shown_decimal(frame) or usual))


def read_frame(
    frame: pd.DataFrame, name: str, settings: TableSettings, expected: Sequence[str], notes: list[str]
) -> Source:
    """A table that has its column names already. A named index counts as a column."""
    check_size(name, *frame.shape)
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = [tidy(" ".join(map(str, each)) if isinstance(each, tuple) else each) for each in frame.columns]
    frame = name_columns(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), header, name, expected, notes)
    for column in frame.columns:
        if pd.api.types.is_object_dtype(frame[column]) or isinstance(frame[column].dtype, pd.ArrowDtype):
            frame[column] = _flat(frame[column])
    frame = _renamed(without_empty_rows(frame), name, settings)
    return Source.of(frame, Origin(name, settings.decimal or shown_decimal(frame) or "point"))


def check_bytes(name: str, size: int, most: int = MOST_BYTES) -> None:
    if size > most:
        raise InputError(
            f"{name} takes {size / 1e6:,.0f} MB, and the limit is {most / 1e6:,.0f} MB. "
            "Use a sample of its rows, or save it as Parquet."
        )


def _renamed(frame: pd.DataFrame, name: str, settings: TableSettings) -> pd.DataFrame:
    """`frame`, with the setting `rename` applied to those of its columns that it names."""
    for old, new in settings.renames.items():
        if (column := match_column(old, frame.columns)) is not None:
            if match_column(new, frame.columns) not in (None, column):
                raise InputError(f"{name} has both {old} and {new}, so one cannot be renamed the other. Remove one.")
            frame = frame.rename(columns={column: new})
    return frame


def _flat(cells: pd.Series) -> pd.Series:
    """Lists and records become text, since only plain values can be compared and counted."""
    cells = cells.astype(object)
    if pd.api.types.infer_dtype(cells).startswith(("mixed", "unknown")):
        return cells.map(lambda cell: cell if pd.api.types.is_scalar(cell) else str(cell))
    return cells.infer_objects()


def _read_typed(path: Path, suffix: str) -> pd.DataFrame:
    """A format that names its columns, and knows numbers from words."""
    from scipy.io import arff

    try:
        if suffix == ".arff":
            frame = pd.DataFrame(arff.loadarff(StringIO(path.read_text(encoding="utf-8-sig")))[0])
            return frame.map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell)
        return pd.read_stata(path) if suffix == ".dta" else pd.read_parquet(path)
    except (ValueError, LookupError, NotImplementedError, StopIteration, struct.error) as error:
        raise InputError(f"{path.name} is damaged, or not a real {suffix} file ({error}). Save it as CSV.") from error


def _with_names(grid: pd.DataFrame, name: str, settings: TableSettings, expected: Sequence[str]) -> pd.DataFrame:
    """`grid` under the setting `names`, unless it has a header of its own. New rows may lack the label."""
    if _has_header(grid, expected, settings):
        return grid
    for names in (settings.names, [each for each in settings.names if name_key(each) != name_key(settings.label)]):
        if len(names) == grid.shape[1]:
            return pd.concat([pd.DataFrame([names], dtype="str"), grid])
    raise InputError(f"{name} has {grid.shape[1]} columns, and --names gives {len(settings.names)}. Name each.")


def _read_workbook(path: Path, settings: TableSettings, expected: Sequence[str], notes: list[str]) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="calamine") as book:
        names = [str(name) for name in book.sheet_names]
        if (sheet := settings.sheet) is not None:
            if match_column(sheet, names) is None:
                raise InputError(f"{path.name} has no sheet {sheet!r}. Choose from: {listing(names, 40)}.")
            names = [find_column(sheet, names, "sheet")]
        grids = {name: pd.read_excel(book, name, header=None, dtype=object, na_filter=False) for name in names}
    filled = [name for name in names if not grids[name].empty] or names
    chosen = [name for name in filled if _has_header(grids[name], expected, settings)] if len(filled) > 1 else filled
    if len(chosen) != 1:
        raise InputError(
            f"{path.name} has several sheets that could be the table: {listing(chosen or filled, 40)}. "
            "Choose one with --set sheet=NAME."
        )
    if len(filled) > 1:
        notes.append(f"{path.name}: read the sheet {chosen[0]}, of {listing(filled)}.")
    grid: pd.DataFrame = grids[chosen[0]]
    check_size(path.name, *grid.shape)
    return grid.fillna("").set_axis(pd.RangeIndex(1, len(grid) + 1))


def _has_header(grid: pd.DataFrame, expected: Sequence[str], settings: TableSettings) -> bool:
    """Whether one row has most of the `expected` names. A sheet that explains them lists them downwards."""
    keys = set(map(name_key, expected))
    others = {name_key(old) for old, new in settings.renames.items() if name_key(new) in keys}
    return any(len((keys | others) & set(map(name_key, row))) * 2 > len(keys) for row in grid[:30].to_numpy())
