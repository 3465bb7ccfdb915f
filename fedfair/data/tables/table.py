"""A table that is ready to learn from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from fedfair.data.dataset import INDEPENDENT, Dependence, Labels
from fedfair.data.tables.columns import ColumnKind
from fedfair.data.tables.encoder import Encoder
from fedfair.data.tables.groups import Grouping
from fedfair.data.tables.labels import Label
from fedfair.vectors import Ints


@dataclass(frozen=True)
class Layout:
    """What was decided about a table's columns, so that a pool is read in the same way."""

    label: Label
    grouping: Grouping | None
    kinds: Mapping[str, ColumnKind]
    units: Mapping[str, tuple[str, ...]]
    named: str | None
    marks: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The numbers, such as -999, that stand for a missing cell."""


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Rows with their features, labels, groups and sites. Every array has one entry a row."""

    frame: pd.DataFrame
    """The original columns and cells, for writing back out. A text file's cells are text."""
    features: pd.DataFrame
    """What a model may see: floats with NaN, and categoricals."""
    labels: Labels
    """Codes into `classes` or, if there are none, numbers. In a pool, an unknown one is -1 or NaN."""
    classes: tuple[str, ...]
    favourable: int | None
    """The good outcome's code, if it is known."""
    groups: Ints | None
    """Codes into `group_names`, -1 where a sensitive cell is missing."""
    group_names: tuple[str, ...]
    privileged: int | None
    sites: Ints | None
    """Codes into `site_names`."""
    site_names: tuple[str, ...]
    notes: tuple[str, ...]
    """Sentences on what was done with each column, and on the rows that were left out."""
    cautions: tuple[str, ...] = ()
    """Sentences on what may be wrong with the files, which a reader must see before any result."""
    layout: Layout = field(kw_only=True)
    unscreened: Mapping[str, str] = field(default_factory=dict)
    """The features that have yet to be screened for leaks, each with its note."""
    files: tuple[tuple[str, slice], ...] = ()
    """Each file's name, and where its rows are."""
    dependence: Dependence = INDEPENDENT
    test_rows: int = 0
    """How many rows at the end came from the setting `test`."""

    @property
    def label(self) -> str:
        """The name of the label's column in `frame`."""
        return self.layout.label.column

    @property
    def sensitive(self) -> tuple[str, ...]:
        """The names of the sensitive columns in `frame`."""
        grouping = self.layout.grouping
        return tuple(attribute.column for attribute in grouping.attributes) if grouping else ()

    @property
    def dates(self) -> tuple[str, ...]:
        """The `features` that count days since 1970."""
        return tuple(name for name, kind in self.layout.kinds.items() if kind == "date")

    def without(self, names: Collection[str]) -> Table:
        """The table without these features, or what was said of them."""
        return replace(
            self,
            features=self.features.drop(columns=list(names)),
            notes=tuple(note for note in self.notes if note not in map(self.unscreened.get, names)),
            cautions=tuple(each for each in self.cautions if not each.startswith(tuple(f"{n} is " for n in names))),
            layout=replace(self.layout, kinds={k: kind for k, kind in self.layout.kinds.items() if k not in names}),
            unscreened={name: note for name, note in self.unscreened.items() if name not in names},
        )

    def encoder(self, rows: Ints) -> Encoder:
        """An encoder that has seen `rows` only. Keep test rows out of them."""
        return Encoder(self.features, rows)

    def __repr__(self) -> str:
        return f"<Table: {len(self.frame):,} rows, {self.features.shape[1]} features, label {self.label}>"
