"""A CSV or TSV file as a grid of text."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fedfair.data.tables.source import check_size
from fedfair.errors import InputError
from fedfair.expansion import unpacked

# What spreadsheets and databases write. Left to choose among all encodings, detection picks exotic ones.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += ["cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030", "big5hkscs"]
_SAMPLE_LINES = 60
_BLOCK_BYTES = 1 << 22


def read_grid(path: Path, encoding: str | None, notes: list[str]) -> tuple[pd.DataFrame, str]:
    """Every row of the file, indexed from 1, and its separator. Cells past the end of a row are NaN."""
    text = _decode(path, encoding, notes)
    sample = "\n".join(re.split(r"\r\n?|\n", text[: 1 << 18], maxsplit=_SAMPLE_LINES)[:_SAMPLE_LINES])
    if not re.search("[,;\t|]", sample) and path.suffix.lower() in (".data", ".dat"):  # set apart by spaces
        text, sample = (re.sub(" +", "\t", re.sub("(?m)^ +| +(?=\r?$)", "", each)) for each in (text, sample))
    separator = _separator(sample)
    data = text.encode()
    del text
    try:
        widths = Counter(len(row) for row in _split(sample, separator) if len(row) > 1)
        width = widths.most_common(1)[0][0] if widths else 1
        lines = data.count(b"\n")
        check_size(path.name, lines, width)
        grid = _parse(data, separator, width, path.name)
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(
            f"{path.name} cannot be split into cells ({str(error)[:100]}). "
            'Look for a quote (") that is never closed, or save the file again as CSV.'
        ) from error
    if lines > len(grid):
        _check_no_rows_in_cells(grid, separator, width, data.count(b'"') % 2 == 1, path.name)
    return grid, separator


def _decode(path: Path, given: str | None, notes: list[str]) -> str:
    data = unpacked(path)
    encoding = given or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    try:
        text = data.decode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Give one such as utf-8 or cp1252.") from None
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not text in {encoding or 'a common encoding'}. "
            "Save it as CSV in UTF-8, or name its encoding with --set encoding=NAME."
        ) from error
    if not given and encoding and not encoding.lower().startswith("utf") and not text.isascii():
        notes.append(
            f"{path.name} is not UTF-8, and was read as {encoding}. If its letters look wrong, use --set encoding=NAME."
        )
    return text.replace("\0", "")  # the padding of fixed-width exports


def _separator(sample: str) -> str:
    from clevercsv import Detector  # slow to import, and only text files need it

    dialect = Detector().detect(sample[: 1 << 14], delimiters=[",", ";", "\t", "|"])
    return (dialect and dialect.delimiter) or ","


def _split(text: str, separator: str) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))


def _parse(data: bytes, separator: str, width: int, name: str) -> pd.DataFrame:
    # Arrow reads only rows of one width, and hands over the others: titles, footnotes, damaged rows.
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    names = [str(index) for index in range(width)]
    grid: pd.DataFrame = pyarrow.csv.read_csv(
        pa.BufferReader(data or b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    ).to_pandas(use_threads=False)
    grid.columns = pd.RangeIndex(width)
    numbers = pd.RangeIndex(1, len(grid) + len(uneven) + 1)
    if not uneven:
        return grid.set_axis(numbers)
    grid.index = numbers.drop(list(uneven))
    rows = []
    for number, text in uneven.items():
        if text.count('"') % 2 and "\n" in text.strip():
            raise _runaway_quote(number, name)
        rows.append(_split(text, separator)[0])
    widest = max(map(len, rows))
    check_size(name, len(numbers), widest)
    padded = [[*row, *[None] * (widest - len(row))] for row in rows]
    others = pd.DataFrame(padded, index=list(uneven), dtype="str")
    return pd.concat([grid, others]).sort_index(kind="stable")


def _check_no_rows_in_cells(grid: pd.DataFrame, separator: str, width: int, unpaired: bool, name: str) -> None:
    """A stray quote makes one cell of the rows below it. In a narrow table, prose can look like that too."""
    if width < 5 and not unpaired:
        return
    for _, cells in grid.items():
        for number, cell in cells[cells.str.contains("\n", regex=False)].items():
            _, *lines = cell.strip().splitlines() or [""]
            full = sum(line.count(separator) >= width - 1 for line in lines)
            # The last line may be cut short by a second stray quote.
            if full and full >= len(lines) - 1 and (unpaired or len(lines) > 1):
                raise _runaway_quote(number, name)


def _runaway_quote(row: object, name: str) -> InputError:
    return InputError(
        f'Row {row} of {name} opens a quote (") that runs on into the rows below. Close it, or remove it.'
    )
