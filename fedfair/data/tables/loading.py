"""From what the user points at to a `Table`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.tables.features import describe_giveaways, read_features, read_like
from fedfair.data.tables.files import read_file, read_frame
from fedfair.data.tables.folder import read_folder, site_name
from fedfair.data.tables.groups import read_groups
from fedfair.data.tables.labels import read_label
from fedfair.data.tables.named import NAMED, SETS
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import counted, find_column, find_columns, listing, match_column
from fedfair.data.tables.table import Layout, Table
from fedfair.data.tables.values import Values, read_values, recode
from fedfair.errors import InputError, unknown
from fedfair.vectors import Bools

TableSource = str | Path | pd.DataFrame


def load_table(
    source: TableSource,
    settings: TableSettings,
    *,
    data_dir: Path | None = None,
    site_column: str | None = None,
) -> Table:
    """Read a named table, a file, a folder with one file a site, or a DataFrame."""
    notes: list[str] = []
    named = SETS.get(source) if isinstance(source, str) else None
    if named:
        settings = named.completed(settings)
        original = named.read(data_dir, notes)
    else:
        expected = [name for name in (settings.label, *settings.sensitive, site_column) if name]
        original = _read(source, settings, expected, notes)
    rows = named.decoded(original) if named else original
    columns = list(rows.frame.columns)
    if settings.label is None:
        raise InputError(f"Say which column to predict with --label. Choose from: {listing(columns, 40)}.")
    label_column = find_column(settings.label, columns, "label")
    sensitive = find_columns(settings.sensitive, columns, "sensitive")
    site_column = site_column and find_column(site_column, columns, "site")
    if label_column in (*sensitive, site_column):
        raise InputError(f"{label_column} is the label, so it cannot also make groups or sites. Pick another.")
    if settings.privileged and not sensitive:
        raise InputError(f"--privileged needs its column in --sensitive. Choose from: {listing(columns, 40)}.")

    in_folder = not named and not isinstance(source, pd.DataFrame) and Path(source).expanduser().is_dir()
    sites = _read_sites(rows, site_column, in_folder)
    placed = np.ones(len(rows.frame), dtype=bool) if sites is None else sites.codes >= 0
    if not placed.all():
        notes.append(f"Left out {counted((~placed).sum(), 'row')} with no site, first {rows.first(~placed)}.")
        rows, original = rows.take(placed), original.take(placed)
    label, labels = read_label(rows, label_column, settings, notes)
    if not (labelled := labels >= 0).all():
        _check_every_file_has_labels(rows, labelled, label_column)
        notes.append(f"Left out {counted((~labelled).sum(), 'row')} with no label, first {rows.first(~labelled)}.")
        rows, original = rows.take(labelled), original.take(labelled)
    if sites:
        sites = _occupied(Values(sites.codes[placed][labelled], sites.names), site_column, notes)
    grouping, groups = read_groups(rows, sensitive, settings, notes) if sensitive else (None, None)

    candidates = [name for name in columns if name not in (label_column, site_column)]
    if named:
        candidates = named.usable(candidates, [*settings.categories, *settings.numbers], notes)
    kept = read_features(rows, candidates, grouping, settings, notes)
    features = pd.DataFrame({name: column.cells for name, column in kept.items()}, copy=False)
    notes += describe_giveaways(features, labels[labelled])
    kinds = {name: column.kind for name, column in kept.items()}
    units = {name: tuple(sorted(column.units)) for name, column in kept.items()}
    return Table(
        frame=original.frame,
        features=features,
        labels=labels[labelled],
        classes=label.classes,
        favourable=label.favourable,
        groups=groups,
        group_names=grouping.names if grouping else (),
        privileged=grouping.privileged if grouping else None,
        sites=sites.codes if sites else None,
        site_names=sites.names if sites else (),
        notes=tuple(notes),
        layout=Layout(label, grouping, kinds, units, named.name if named else None),
    )


def load_pool(source: TableSource, like: Table, settings: TableSettings) -> Table:
    """Read new rows with the columns, classes and groups of `like`. What a model does not see may be absent."""
    notes: list[str] = []
    layout = like.layout
    named = SETS.get(layout.named or "")
    known = list(dict.fromkeys([like.label, *layout.kinds, *like.sensitive]))
    if named and not isinstance(source, pd.DataFrame) and named.is_raw(Path(source)):
        original = named.read_raw([Path(source).expanduser()])
    else:
        original = _read(source, settings, known, notes)
    found = {name: match_column(name, original.frame.columns) for name in known}
    if lacking := [name for name in layout.kinds if found[name] is None]:
        raise InputError(
            f"The pool lacks {listing(lacking)}, which the table has. Add to the pool what it lacks, or "
            f"--drop it. The pool's columns are: {listing(original.frame.columns, 40)}."
        )
    cells = {name: original.frame[column] for name, column in found.items() if column is not None}
    rows = replace(original, frame=pd.DataFrame(cells, copy=False))
    rows = named.decoded(rows) if named else rows
    labels = np.full(len(rows.frame), -1, dtype=np.int64)
    if like.label in cells:
        labels[:] = layout.label.codes(rows, settings, notes)
    notes.append(f"The pool has {counted(len(labels), 'row')}, {(labels >= 0).sum():,} with a label.")
    features = {name: read_like(rows, name, like, settings, notes) for name in layout.kinds}
    groups = None
    if layout.grouping:
        told = all(name in cells for name in like.sensitive)
        groups = layout.grouping.codes(rows, settings, notes) if told else np.full(len(labels), -1)
    return replace(
        like,
        frame=original.frame,
        features=pd.DataFrame(features, copy=False),
        labels=labels,
        groups=groups,
        sites=None,
        site_names=(),
        notes=tuple(notes),
    )


def _read(source: TableSource, settings: TableSettings, expected: Sequence[str], notes: list[str]) -> Source:
    if isinstance(source, pd.DataFrame):
        rows = read_frame(source, "the DataFrame", settings, expected, notes)
    elif (path := Path(source).expanduser()).is_dir():
        rows = read_folder(path, settings, expected, notes)
    elif path.exists():
        rows = read_file(path, settings, expected, notes)
    elif path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no file or folder at {path}. Check the path.")
    else:
        raise InputError(f"{unknown('table', source, NAMED)} Or give the path of a file or folder.")
    if rows.frame.empty:
        raise InputError(f"There are no rows of data in {rows.name}. Add them below the column names.")
    return rows


def _read_sites(rows: Source, column: str | None, in_folder: bool) -> Values | None:
    if column:
        return read_values(rows.frame[column], missing={""})  # NA may well be North America
    if in_folder:
        return Values(rows.origin_of_row, tuple(site_name(origin.name) for origin in rows.origins))
    return None


def _occupied(sites: Values, column: str | None, notes: list[str]) -> Values:
    """`sites` without those whose rows were all left out."""
    counts = sites.counts
    if emptied := [name for name, count in zip(sites.names, counts, strict=True) if not count]:
        notes.append(f"No row of {listing(emptied)} has a label, so it takes no part.")
    sizes = {name: count for name, count in zip(sites.names, counts, strict=True) if count}
    shown = listing(f"{name} ({count:,})" for name, count in sizes.items())
    notes.append(f"{column}: the sites {shown}." if column else f"Each file is a site: {shown}.")
    return Values(recode(sites.codes, np.cumsum(counts > 0) - 1), tuple(sizes))


def _check_every_file_has_labels(rows: Source, labelled: Bools, column: str) -> None:
    labels_in = np.bincount(rows.origin_of_row[labelled], minlength=len(rows.origins))
    if bare := [origin.name for origin, count in zip(rows.origins, labels_in, strict=True) if not count]:
        raise InputError(
            f"The label {column} is absent or empty in {listing(bare)}. "
            "Give its column the same name in every file, or move such files out of the folder."
        )
