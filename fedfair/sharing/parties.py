"""What every kind of `share` is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fedfair.data.partitions import rows_by_code
from fedfair.data.tables import Encoder, Table, load_table
from fedfair.data.tables.columns import read_features
from fedfair.data.tables.encoder import OneHot
from fedfair.data.tables.files import read_file
from fedfair.data.tables.folder import joined, read_sites, site_name
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import find_column
from fedfair.errors import InputError
from fedfair.randomness import generator
from fedfair.sharing.settings import ShareSettings
from fedfair.valuation.targets import Standing
from fedfair.vectors import Floats, Ints

Data = Path | Mapping[str, pd.DataFrame]
MOST_FEATURES = 100


@dataclass
class Shared:
    """What a kind found. Its worths are in the kind's own game."""

    clients: pd.DataFrame
    """With at least client, value, alone and reward."""
    rewards: list[pd.DataFrame]
    """Each party's file."""
    findings: list[str]
    figures: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """For whoever runs it, and no party."""
    cautions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Points(NamedTuple):
    """Rows that need no label."""

    source: Source
    features: pd.DataFrame
    names: list[str]
    owned: list[Ints]
    """Each party's rows. Those of a further file come last."""
    notes: list[str]
    dates: list[str]
    """The features that count days."""


def read_labelled(data: Data, settings: ShareSettings) -> tuple[Table, Floats, list[Ints]]:
    """The table, its label as numbers, and each party's rows. Of two classes, the second is 1."""
    table = load_table(data, settings, screen=False)
    if table.sites is None or len(table.site_names) < 2:
        raise InputError("Sharing takes two or more parties. Give a folder with one file for each.")
    if not table.classes:
        return table, table.labels, rows_by_code(table.sites)
    numbers = pd.to_numeric(pd.Series(table.classes), errors="coerce").to_numpy(float)
    if np.isnan(numbers).any() and len(numbers) > 2:
        raise InputError(f"The label {table.label} must be a number, or have two values. Cut it with --favourable.")
    return table, (np.arange(2.0) if np.isnan(numbers).any() else numbers)[table.labels], rows_by_code(table.sites)


def read_points(data: Data, settings: ShareSettings, hidden: list[str], further: Path | None = None) -> Points:
    """The parties' rows, without the `hidden` columns."""
    notes: list[str] = []
    sites = read_sites(data, settings, hidden, notes)
    names = [site_name(site.name) for site in sites]
    source = joined([*sites, *([read_file(further, settings, [], notes)] if further else [])], "the folder", notes)
    hidden = [find_column(name, source.frame.columns, "given") for name in hidden]
    kept = read_features(source, [name for name in source.frame.columns if name not in hidden], {}, settings, notes)
    features = pd.DataFrame({name: column.cells for name, column in kept.items()})
    dates = [name for name, column in kept.items() if column.kind == "date"]
    return Points(source, features, names, rows_by_code(source.origin_of_row), notes, dates)


def encoded(features: pd.DataFrame, *, for_regression: bool = False) -> tuple[Floats, Encoder, list[str]]:
    """The standardised matrix, and its columns. A regression's has an intercept in place of each first category."""
    encoder = Encoder(features, np.arange(len(features)))
    firsts = {part.names[0] for part in encoder.parts if isinstance(part, OneHot) and for_regression and part.names}
    names = [name for name in encoder.names if name not in firsts]
    if len(names) > MOST_FEATURES:
        raise InputError(f"The columns make {len(names):,} features, and the limit is {MOST_FEATURES}. Use --drop.")
    matrix = encoder(features)[:, [name not in firsts for name in encoder.names]]
    if not for_regression:
        return matrix, encoder, names
    return np.column_stack([np.ones(len(matrix), np.float32), matrix]), encoder, ["intercept", *names]


def check_parties(count: int, most: int) -> None:
    if not 2 <= count <= most:
        raise InputError(f"This takes 2 to {most} parties, one a file, and there are {count:,}.")


def draws(settings: ShareSettings, purpose: str, *, is_secret: bool = False) -> np.random.Generator:
    """Noise that hides something must not follow from a default seed, which everyone knows."""
    return np.random.default_rng() if is_secret and settings.seed is None else generator(settings.seed or 0, purpose)


def account(names: list[str], standing: Standing, targets: Floats, rewards: Floats) -> pd.DataFrame:
    """clients.csv, from worths that are counted from nobody's."""
    worths = {"alone": standing.alone, "target": targets, "reward": rewards}
    columns = {name: own + standing.nobody for name, own in worths.items()}
    return pd.DataFrame({"client": names, "value": standing.values, "share": standing.shares, **columns})
