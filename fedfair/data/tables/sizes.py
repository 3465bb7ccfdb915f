"""What a Parquet file or a workbook would take in memory, found without expanding it."""

import re
from contextlib import suppress
from functools import lru_cache, reduce
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile
from zlib import error as DamagedStream

import pyarrow as pa

from fedfair.data.tables.source import check_size
from fedfair.errors import InputError
from fedfair.expansion import check_expansion

PARQUET = (".parquet", ".pq")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_CHUNK = 2**22
_MOST_EMPTY_CELLS = 3_000_000
_SPARSEST = 50


def check_file(path: Path) -> None:
    """Raise `InputError` if a Parquet file or a workbook holds too much. Each version of a file is looked at once."""
    _check_version(path.resolve(), path.stat().st_mtime_ns, path.stat().st_size)


@lru_cache
def _check_version(path: Path, _modified: int, _size: int) -> None:
    with suppress(OSError, BadZipFile, DamagedStream, pa.ArrowException):  # the reader explains damage
        (_check_parquet if path.suffix.lower() in PARQUET else _check_archive)(path)


def _check_parquet(path: Path) -> None:
    from pyarrow import parquet

    header = parquet.read_metadata(path)
    check_size(path.name, header.num_rows, header.num_columns)
    chunks = [header.row_group(g).column(c) for g in range(header.num_row_groups) for c in range(header.num_columns)]
    check_expansion(path, sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks))
    # A text that repeats is stored once. Read as a dictionary, it stays so.
    texts = list({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"})
    with parquet.ParquetFile(path, read_dictionary=texts) as file:
        check_expansion(
            path, sum(_text_bytes(column) for batch in file.iter_batches(columns=texts) for column in batch)
        )


def _text_bytes(cells: Any) -> int:
    from pyarrow import compute

    if pa.types.is_struct(cells.type):
        return sum(map(_text_bytes, cells.flatten()))
    if pa.types.is_dictionary(cells.type):
        return compute.sum(compute.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    return _text_bytes(cells.values) if hasattr(cells, "values") else int(cells.nbytes)


def _check_archive(path: Path) -> None:
    with ZipFile(path) as archive:
        check_expansion(path, sum(member.file_size for member in archive.infolist()))
        for name in [name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)]:
            with archive.open(name) as sheet:
                _check_sheet(path, sheet)


def _check_sheet(path: Path, sheet: IO[bytes]) -> None:
    """A sheet is read as a full grid, out to its furthest cell."""
    filled, widest, lowest = 0, (b"A", b"1"), (b"A", b"1")
    while chunk := sheet.read(_CHUNK):
        if cells := _FILLED_CELL.findall(chunk):
            filled, lowest = filled + len(cells), cells[-1]
            widest = max([widest, *dict(cells).items()], key=lambda cell: _column_number(cell[0]))
    if int(lowest[1]) * _column_number(widest[0]) > max(_MOST_EMPTY_CELLS, _SPARSEST * filled):
        furthest = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (lowest, widest)))
        raise InputError(
            f"A sheet of {path.name} has only {filled:,} filled cells, yet they reach out to {furthest}. "
            "Delete any stray cell that lies far from the table."
        )


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
