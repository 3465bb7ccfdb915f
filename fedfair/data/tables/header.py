"""Finding the table in a grid: its header, and the rows that are not data."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.data.tables.source import is_blank
from fedfair.data.tables.spelling import NO_NUMBER, counted, listing, match_column, name_key, tidy
from fedfair.errors import InputError
from fedfair.vectors import Bools

_HEAD_ROWS = 100
_NUMBER = re.compile(r"[^\w]*\d[\d\s.,'/:-]*(?:e[+-]?\d+)?[^\w]*", re.IGNORECASE)
_TOTAL = (
    r"\s*(?:(?:grand|sub)[ -]?)?"
    r"(?:totals?|totale|totaal|sum|summe|suma|gesamt|average|mean|итого|合计|合計)(?:[ :(].*)?\s*"
)


def find_table(grid: pd.DataFrame, name: str, expected: Sequence[str], notes: list[str]) -> pd.DataFrame:
    """The data rows of `grid` under their column names. The header likely has a name in `expected`."""
    grid = without_empty_rows(grid)
    if grid.empty:
        raise InputError(f"{name} is empty. Give a file with a row of column names and rows of data.")
    head = [["" if pd.isna(cell) else tidy(cell) for cell in row] for row in grid[:_HEAD_ROWS].to_numpy()]
    at = _header_position(head, name, expected)
    if at:
        notes.append(f"{name}: the column names are in row {grid.index[at]}; what is above them is left out.")
    header, body = grid.iloc[at], grid.iloc[at + 1 :]
    if _is_units_row(head[at + 1 :]):
        notes.append(f"{name}: row {body.index[0]} holds units or descriptions, and is left out.")
        body = body.iloc[1:]
    body = _without_footnotes(body, sum(map(bool, head[at])), name, notes)
    body = _check_widths(body, header, name, notes)
    body = name_columns(body, head[at][: body.shape[1]], name, expected, notes)
    if body.shape[1] and len(body):
        first_name = next(cell for cell in header if tidy(cell))
        body = _leave_out(body, _repeats_header(body, first_name), "repeating the header", name, notes)
        body = _leave_out(body, _is_total(body), "of totals", name, notes)
    return body


def without_empty_rows(grid: pd.DataFrame) -> pd.DataFrame:
    empty = np.arange(len(grid))
    for _, cells in grid.items():  # few rows outlast the first column
        part = cells if len(empty) == len(grid) else cells.iloc[empty]
        blank = is_blank(part)
        if isinstance(part.dtype, pd.StringDtype):
            blank = blank | part.str.isspace().to_numpy(dtype=bool, na_value=True)
        if not len(empty := empty[blank]):
            return grid
    return grid.drop(index=grid.index[empty])


def name_columns(
    body: pd.DataFrame, header: Sequence[str], name: str, expected: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    """`body` with a distinct name for each column, and without exact repeats or unnamed empty columns."""
    columns: dict[str, pd.Series] = {}
    for position, title in enumerate(header):
        cells = body.iloc[:, position]
        if not title and is_blank(cells).all():
            continue
        unique = title = title or f"Unnamed: {position}"
        if title in columns:
            if columns[title].equals(cells):
                notes.append(f"{name}: the column {title} is there twice with the same cells; one is kept.")
                continue
            if match_column(title, expected):
                raise InputError(f"{name} has two different columns named {title!r}. Rename one of them.")
            copies = (f"{title} ({copy})" for copy in range(2, len(header) + 2))
            unique = next(each for each in copies if each not in columns and each not in header)
            notes.append(f"{name}: two different columns are named {title}; the later one is {unique}.")
        columns[unique] = cells
    return pd.DataFrame(columns, index=body.index, copy=False)


def _header_position(head: list[list[str]], name: str, expected: Sequence[str]) -> int:
    filled = [sum(map(bool, row)) for row in head]
    usual = sorted(filled)[len(filled) * 3 // 4]
    wide = [at for at, count in enumerate(filled) if count * 2 > usual]
    above_data = wide[:1]
    for at in wide[1:]:
        if not _is_data(head, at):
            above_data.append(at)
        elif filled[at] >= usual:  # a narrower one may be "Exported, 2024-05-01"
            break
    keys = set(map(name_key, expected))
    matches = [len(keys.intersection(map(name_key, head[at]))) for at in above_data]
    best = max(range(len(matches)), key=lambda each: (matches[each], filled[above_data[each]] >= usual - 1))
    if not matches[best] and len(head) > 1 and _is_data(head, above_data[best]):
        raise InputError(
            f"{name} has no row of column names: it begins with {listing(head[above_data[best]], 4)}. "
            "Give them with --names A,B,C, or add a first row that names each column."
        )
    return above_data[best]


def _is_data(head: list[list[str]], at: int) -> bool:
    """Data is numbers, and values that come again further down. Names are neither."""
    row = head[at]
    below = [other for other in head[at + 1 :] if other != row]
    signs = [
        bool(_NUMBER.fullmatch(cell)) or any(other[column] == cell for other in below)
        for column, cell in enumerate(row)
        if cell
    ]
    return sum(signs) * 2 >= len(signs)


def _is_units_row(rows: list[list[str]]) -> bool:
    """Whether the first row has words over the columns of numbers, and no value that the others have."""
    if len(rows) < 4:
        return False
    over_numbers = []
    for cell, *below in zip(*rows, strict=True):
        if cell and (_NUMBER.fullmatch(cell) or (cell in below and cell.casefold() not in NO_NUMBER)):
            return False
        if sum(bool(_NUMBER.fullmatch(each)) for each in below) * 2 > len(below):
            over_numbers.append(cell)
    return any(over_numbers)


def _without_footnotes(body: pd.DataFrame, width: int, name: str, notes: list[str]) -> pd.DataFrame:
    """A footnote is a last row with words in its first cell and nothing else."""
    count = 0
    for first, *others in body[-_HEAD_ROWS:].to_numpy()[::-1] if width > 2 else []:
        if _NUMBER.fullmatch(tidy(first)) or any(not pd.isna(cell) and tidy(cell) for cell in others):
            break
        count += 1
    return _leave_out(body, np.arange(len(body)) >= len(body) - count, "below the table", name, notes)


def _check_widths(body: pd.DataFrame, header: pd.Series, name: str, notes: list[str]) -> pd.DataFrame:
    width = int(np.flatnonzero(header.notna())[-1]) + 1
    if len(long := without_empty_rows(body.iloc[:, width:])):
        raise InputError(
            f"Row {long.index[0]} of {name} has more cells than the {width} in the header. "
            "Put quotes around any value that holds the separator, or name every column."
        )
    last_named = max(position for position in range(width) if tidy(header.iloc[position]))
    if (short := body.iloc[:, last_named].isna().to_numpy()).any():
        notes.append(
            f"{name}: {counted(short.sum(), 'row')} with fewer cells than the header "
            f"(row {listing(body.index[short], 3)}); the last cells count as missing."
        )
    return body.iloc[:, :width]


def _repeats_header(body: pd.DataFrame, first_name: object) -> Bools:
    """Files that were joined end to end keep their headers."""
    column = match_column(tidy(first_name), body.columns) or body.columns[0]
    repeats = (body[column] == first_name).to_numpy(dtype=bool, na_value=False, copy=True)
    for _, cells in body.items():
        if repeats.any() and not str(cells.name).startswith("Unnamed"):
            texts = cells[repeats]
            own = {text for text in texts.unique() if name_key(text) == name_key(cells.name)}
            repeats[repeats] = texts.isin(own).to_numpy()
    return repeats


def _is_total(body: pd.DataFrame) -> Bools:
    """Rows that begin with a word such as Total, and go on with numbers alone."""
    totals = np.zeros(len(body), dtype=bool)
    first = body.iloc[:, 0].astype("str")
    worded = np.array(pc.match_substring_regex(pa.array(first), f"(?i)^{_TOTAL}$").fill_null(False))
    worded[-1] |= pd.isna(first.iloc[-1]) or not tidy(first.iloc[-1])  # the word may stand further right
    rows = np.flatnonzero(worded)
    for _, same_word in pd.Series(rows).groupby(first.iloc[rows].fillna("").to_numpy()):
        # One ordinary row shows that the word is a category, as in poor, average and good.
        places = same_word.to_numpy()
        alone_at_end = len(places) == 1 and places[0] >= len(body) - 3
        totals[places] = all(_reads_as_total(body.iloc[place], alone_at_end) for place in places)
    return totals


def _reads_as_total(row: pd.Series, may_be_full: bool) -> bool:
    cells = [text for cell in row.dropna() if (text := tidy(cell))]
    if not cells or not re.fullmatch(_TOTAL, cells[0], re.IGNORECASE):
        return False
    figures = all(_NUMBER.fullmatch(cell) or cell.casefold() in NO_NUMBER for cell in cells[1:])
    return figures and (may_be_full or len(cells) < len(row))


def _leave_out(body: pd.DataFrame, rows: Bools, why: str, name: str, notes: list[str]) -> pd.DataFrame:
    if not rows.any():
        return body
    notes.append(f"{name}: left out {counted(rows.sum(), 'row')} {why} (row {listing(body.index[rows], 3)}).")
    return body[~rows]
