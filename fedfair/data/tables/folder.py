"""A folder with one file a site, as one `Source`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.tables.files import SUFFIXES, check_bytes, read_file
from fedfair.data.tables.source import Source, check_size, is_blank
from fedfair.data.tables.spelling import listing, match_column, name_key, tidy
from fedfair.data.tables.values import natural_order
from fedfair.errors import InputError

_MOST_CAUTIONS = 5


def read_folder(folder: Path, settings: TableSettings, expected: Sequence[str], notes: list[str]) -> Source:
    """The files' rows one after another, with columns matched by name."""
    paths = _site_files(folder, partial(_has_label, settings=settings, expected=expected), notes)
    check_bytes(str(folder), sum(path.stat().st_size for path in paths))
    sites = [read_file(path, settings, expected, notes) for path in paths]
    columns: dict[str, list[str]] = {}
    frames = []
    for site in sites:
        if site.frame.empty:
            raise InputError(f"{site.name} has no rows of data. Fill it, or move it out of {folder}.")
        frames.append(_aligned(site.frame, columns))
    check_size(str(folder), sum(map(len, frames)), sum(map(len, columns.values())))
    whole = pd.concat(frames, ignore_index=True)
    for column in whole.columns:
        if lacking := [site.name for site, frame in zip(sites, frames, strict=True) if column not in frame]:
            notes.append(f"{column}: not in {listing(lacking)}, where it counts as missing.")
    return Source(
        whole,
        tuple(site.origins[0] for site in sites),
        np.repeat(np.arange(len(sites)), [len(frame) for frame in frames]),
        np.concatenate([site.row_numbers for site in sites]),
    )


def describe_odd_names(rows: Source, columns: list[str]) -> list[str]:
    """Cautions on files that lack some of the usual `columns`, and have others that no other file has."""
    if len(rows.origins) < 2:
        return []
    has = (~pd.DataFrame({name: is_blank(rows.frame[name]) for name in columns})).groupby(rows.origin_of_row).any()
    cautions, files = [], has.sum()
    for (origin, _), own in zip(rows.files(), has.to_numpy(), strict=True):
        odd, lacking = has.columns[own & (files == 1)], has.columns[~own & (2 * files >= len(has))]
        if len(odd) and len(lacking):
            cautions.append(
                f"{origin.name} has no {listing(lacking)}, and it alone has {listing(odd)}. "
                "Where two names mean one column, join them with --rename OLD=NEW."
            )
    return cautions[: 1 if len(has) == 2 else _MOST_CAUTIONS]


def site_name(file_name: str) -> str:
    return tidy(Path(file_name).stem)


def _has_label(path: Path, settings: TableSettings, expected: Sequence[str]) -> bool:
    try:
        columns = read_file(path, settings, expected, []).frame.columns
    except InputError:
        return False
    return match_column(settings.label or "", columns) is not None


def _site_files(folder: Path, has_label: Callable[[Path], bool], notes: list[str]) -> list[Path]:
    try:
        # Hidden files and a spreadsheet's lock files are nobody's data.
        entries = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check the folder.") from error
    entries.sort(key=lambda path: (natural_order(site_name(path.name).casefold()), path.name))
    tables = [path for path in entries if path.is_file() and path.suffix.lower() in SUFFIXES]
    # Beside other tables, a .txt file is a read-me, unless it is a table with the label.
    tables = [path for path in tables if path.suffix.lower() != ".txt" or has_label(path)] or tables
    if not tables:
        raise InputError(f"{folder} holds no table. Put one file a site in it: {', '.join(SUFFIXES)}.")
    if others := [path.name for path in entries if path not in tables]:
        notes.append(f"Not read from the folder: {listing(others)}.")
    seen: dict[str, Path] = {}
    for path in tables:
        if (twin := seen.setdefault(name_key(site_name(path.name)), path)) != path:
            raise InputError(f"{twin.name} and {path.name} name the same site. Keep one, or rename one.")
    return tables


def _aligned(frame: pd.DataFrame, known: dict[str, list[str]]) -> pd.DataFrame:
    """`frame` with the column names that earlier sites used. Its new names join `known`, by their keys."""
    names = list(frame.columns)
    renamed = []
    for name in names:
        earlier = known.setdefault(name_key(name), [])
        free = [each for each in earlier if each not in renamed and (each == name or each not in names)]
        if (found := match_column(name, free)) is None:
            earlier.append(name)
        renamed.append(found or name)
    return frame.set_axis(renamed, axis="columns")
