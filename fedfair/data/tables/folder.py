"""A folder with one file a site, as one `Source`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.tables.files import SUFFIXES, check_bytes, read_file, read_frame
from fedfair.data.tables.source import Source, check_size
from fedfair.data.tables.spelling import listing, match_column, name_key, tidy
from fedfair.data.tables.values import natural_order
from fedfair.errors import InputError
from fedfair.expansion import PACKED


def read_sites(
    sites: Path | Mapping[str, pd.DataFrame], settings: TableSettings, expected: Sequence[str], notes: list[str]
) -> list[Source]:
    """Each table of a folder, or each of some DataFrames."""
    if isinstance(sites, Mapping):
        return [read_frame(frame, str(name), settings, expected, notes) for name, frame in sites.items()]
    paths = _site_files(sites, partial(_has_label, settings=settings, expected=expected), notes)
    check_bytes(str(sites), sum(path.stat().st_size for path in paths))
    return [read_file(path, settings, expected, notes) for path in paths]


def joined(sites: Sequence[Source], name: str, notes: list[str]) -> Source:
    """The sites' rows one after another, with columns matched by name."""
    columns: dict[str, list[str]] = {}
    frames = []
    for site in sites:
        if site.frame.empty:
            raise InputError(f"{site.name} has no rows of data. Fill it, or move it out of {name}.")
        frames.append(_aligned(site.frame, columns))
    check_size(name, sum(map(len, frames)), sum(map(len, columns.values())))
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


def site_name(file_name: str) -> str:
    path = Path(file_name)
    is_twofold = path.suffix.lower() in PACKED and Path(path.stem).suffix.lower() in SUFFIXES
    return tidy(Path(path.stem).stem if is_twofold else path.stem if path.suffix.lower() in SUFFIXES else file_name)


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
