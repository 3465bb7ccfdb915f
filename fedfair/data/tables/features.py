"""The columns that a model sees."""

from fedfair.config.table import TableSettings
from fedfair.data.tables.columns import (
    Column,
    ColumnKind,
    LeftOut,
    read_column,
)
from fedfair.data.tables.groups import Grouping
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import find_columns
from fedfair.errors import InputError


def read_features(
    rows: Source, candidates: list[str], grouping: Grouping | None, settings: TableSettings, notes: list[str]
) -> dict[str, Column]:
    """Those of `candidates` that a model can learn from."""
    dropped = find_columns(settings.drop, rows.frame.columns, "drop")
    forced = _forced_kinds(list(rows.frame.columns), grouping, settings)
    kept = {}
    start = len(notes)
    for name in candidates:
        column = LeftOut("asked") if name in dropped else read_column(rows, name, settings, forced.get(name))
        if isinstance(column, LeftOut):
            notes.append(f"{name}: left out, as {column.why}.")
        else:
            notes.append(column.note)
            kept[name] = column
    if not kept:
        reasons = " ".join(notes[start:][:5]) or "The table has no other column."
        raise InputError(f"No column is left to predict the label from; add or keep one. {reasons}")
    return kept


def _forced_kinds(columns: list[str], grouping: Grouping | None, settings: TableSettings) -> dict[str, ColumnKind]:
    asked: dict[str, ColumnKind] = dict.fromkeys(find_columns(settings.numbers, columns, "numbers"), "number")
    for name in find_columns(settings.categories, columns, "categories"):
        if asked.setdefault(name, "category") != "category":
            raise InputError(f"{name} is in both the numbers and the categories setting. Keep it in one.")
    # Groups that are coded 1, 2, 3 have no order.
    for attribute in grouping.attributes if grouping else ():
        asked.setdefault(attribute.column, "number" if attribute.threshold else "category")
    return asked
