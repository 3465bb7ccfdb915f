"""From what the user points at to a `Table`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.dataset import has_label
from fedfair.data.datasets.tables import NAMED, SETS
from fedfair.data.tables.checks import site_cautions, without_leaks
from fedfair.data.tables.columns import read_features
from fedfair.data.tables.dependence import read_dependence
from fedfair.data.tables.files import read_file, read_frame
from fedfair.data.tables.folder import joined, read_sites, site_name
from fedfair.data.tables.groups import read_groups
from fedfair.data.tables.labels import Label, read_label
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import counted, find_column, find_columns, listing
from fedfair.data.tables.table import Layout, Table
from fedfair.data.tables.values import Values, read_values, recode
from fedfair.errors import InputError, unknown
from fedfair.vectors import Ints

TableSource = str | Path | pd.DataFrame | Mapping[str, pd.DataFrame]
_FEWEST_TICKS = 5


def load_table(
    source: TableSource,
    settings: TableSettings,
    *,
    data_dir: Path | None = None,
    site_column: str | None = None,
    screen: bool = True,
) -> Table:
    """Read a named table, a file, a folder with one file a site, or a DataFrame.

    Features that give the label away are left out. A caller that will hold rows out sets `screen` to false, and
    calls `without_leaks` on the rest.
    """
    notes: list[str] = []
    named = SETS.get(source) if isinstance(source, str) else None
    if named:
        settings = named.completed(settings)
        original = named.read(data_dir, notes)
    else:
        expected = [name for name in (settings.label, *settings.sensitive, site_column) if name]
        original = read_source(source, settings, expected, notes)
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

    in_folder = isinstance(source, Mapping) or (isinstance(source, str | Path) and Path(source).expanduser().is_dir())
    sites = _site_codes(rows, site_column, in_folder and not named)
    placed = np.ones(len(rows.frame), dtype=bool) if sites is None else sites.codes >= 0
    if not placed.all():
        notes.append(f"Left out {counted((~placed).sum(), 'row')} with no site, first {rows.first(~placed)}.")
        rows, original = rows.take(placed), original.take(placed)
    label, labels = read_label(rows, label_column, settings, notes)
    if not (labelled := has_label(labels)).all():
        _check_empty_labels(rows, labels if label.classes else labelled - 1, label)
        notes.append(f"Left out {counted((~labelled).sum(), 'row')} with no label, first {rows.first(~labelled)}.")
        rows, original = rows.take(labelled), original.take(labelled)
    if sites:
        sites = _occupied(Values(sites.codes[placed][labelled], sites.names), site_column, notes)
    grouping, groups = read_groups(rows, sensitive, settings, notes) if sensitive else (None, None)

    candidates = [name for name in columns if name not in (label_column, site_column)]
    if named:
        candidates = named.usable(candidates, [*settings.categories, *settings.numbers], notes)
    kept = read_features(rows, candidates, grouping.kinds if grouping else {}, settings, notes)
    # A sensitive column that settles the label shows the very bias that is to be measured.
    trusted = list(kept) if named else [*find_columns(settings.keep, columns, "keep"), *sensitive]
    features = pd.DataFrame({name: column.cells for name, column in kept.items()}, copy=False)
    marks = {name: column.marks for name, column in kept.items() if column.marks}
    kinds = {name: column.kind for name, column in kept.items()}
    units = {name: tuple(sorted(column.units)) for name, column in kept.items()}
    table = Table(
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
        dependence=read_dependence(rows, candidates, kept, labels[labelled], settings),
        layout=Layout(label, grouping, kinds, units, named.name if named else None, marks),
        unscreened={name: column.note for name, column in kept.items() if name not in trusted},
        files=tuple((origin.name, own) for origin, own in rows.files()),
    )
    cautions = [_zeros(table, name) for name, own in marks.items() if 0 in own] + site_cautions(table)
    table = replace(table, cautions=tuple(cautions))
    return without_leaks(table, np.arange(len(features))) if screen else table


def read_source(source: TableSource, settings: TableSettings, expected: Sequence[str], notes: list[str]) -> Source:
    """The cells of a DataFrame, a folder or a file. `expected` holds column names that help to find a header."""
    if isinstance(source, pd.DataFrame):
        rows = read_frame(source, "the DataFrame", settings, expected, notes)
    elif isinstance(source, Mapping):
        rows = joined(read_sites(source, settings, expected, notes), "the data set", notes)
    elif (path := Path(source).expanduser()).is_dir():
        rows = joined(read_sites(path, settings, expected, notes), str(path), notes)
    elif path.exists():
        rows = read_file(path, settings, expected, notes)
    elif path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no file or folder at {path}. Check the path.")
    else:
        raise InputError(f"{unknown('table', source, NAMED)} Or give the path of a file or folder.")
    if rows.frame.empty:
        raise InputError(f"There are no rows of data in {rows.name}. Add them below the column names.")
    return rows


def _site_codes(rows: Source, column: str | None, in_folder: bool) -> Values | None:
    if column:
        return read_values(rows.frame[column], missing={""})  # NA may well be North America
    if in_folder:
        return Values(rows.origin_of_row, tuple(site_name(origin.name) for origin in rows.origins))
    return None


def _zeros(table: Table, name: str) -> str:
    empty = table.features[name].isna().to_numpy()
    sites: Any = [] if table.sites is None else np.bincount(table.sites, empty) / np.bincount(table.sites)
    where = listing(
        f"{share:.0%} of {site}" for site, share in zip(table.site_names, sites, strict=True) if share > 0.1
    )
    return (
        f"{name} is often 0, far below its other values, so 0 counts as missing{where and f' (in {where})'}. "
        f"If it is a real 0, use --set numbers={name!r}."
    )


def _occupied(sites: Values, column: str | None, notes: list[str]) -> Values:
    """`sites` without those whose rows were all left out."""
    counts = sites.counts
    if emptied := [name for name, count in zip(sites.names, counts, strict=True) if not count]:
        notes.append(f"No row of {listing(emptied)} has a label, so it takes no part.")
    sizes = {name: count for name, count in zip(sites.names, counts, strict=True) if count}
    shown = listing(f"{name} ({count:,})" for name, count in sizes.items())
    notes.append(f"{column}: the sites {shown}." if column else f"Each file is a site: {shown}.")
    return Values(recode(sites.codes, np.cumsum(counts > 0) - 1), tuple(sizes))


def _check_empty_labels(rows: Source, labels: Ints, label: Label) -> None:
    files = [(origin.name, labels[own]) for origin, own in rows.files()]
    if bare := [name for name, own in files if (own < 0).all()]:
        raise InputError(
            f"The label {label.column} is absent or empty in {listing(bare)}. Give its column the same name in "
            f"every file, as with --rename OTHER={label.column}, or move such files out of the folder."
        )
    for name, own in files:
        if (
            label.classes
            and len(used := np.unique(own[own >= 0])) == 1
            and min((own < 0).sum(), (own >= 0).sum()) >= _FEWEST_TICKS
        ):
            raise InputError(
                f"In {name}, the label {label.column} is either {label.classes[used[0]]} or empty. If empty "
                "means the other outcome, fill that in. If it means unknown, remove those rows."
            )
