"""The columns that a model sees."""

from fedfair.config.table import TableSettings
from fedfair.data.tables.columns import (
    Column,
    ColumnKind,
    LeftOut,
    read_column,
)
from fedfair.data.tables.groups import Grouping
from fedfair.data.tables.leaks import how_it_leaks
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import find_columns, listing
from fedfair.errors import InputError
from fedfair.vectors import Ints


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


def without_leaks(
    columns: dict[str, Column],
    rows: Source,
    labels: Ints,
    settings: TableSettings,
    notes: list[str],
    cautions: list[str],
) -> dict[str, Column]:
    """Those of `columns` that do not give the label away, or that the user keeps. With no other, all stay."""
    # A sensitive column that settles the label shows the very bias that is to be measured.
    wanted = find_columns(settings.keep, rows.frame.columns, "keep")
    wanted += find_columns(settings.sensitive, rows.frame.columns, "sensitive")
    ways = {name: how_it_leaks(column.cells, labels, rows) for name, column in columns.items() if name not in wanted}
    leaks = {name: way for name, way in ways.items() if way}
    if len(leaks) == len(columns):
        cautions.append(f"{listing(leaks)} may have been recorded after the outcome, as it gives the label away.")
        return columns
    for name, way in leaks.items():
        notes.remove(columns[name].note)
        cautions.append(f"{name} was left out, as {way}. If it is known before the outcome, add --keep {name!r}.")
    return {name: column for name, column in columns.items() if name not in leaks}


def _forced_kinds(columns: list[str], grouping: Grouping | None, settings: TableSettings) -> dict[str, ColumnKind]:
    asked: dict[str, ColumnKind] = dict.fromkeys(find_columns(settings.numbers, columns, "numbers"), "number")
    for name in find_columns(settings.categories, columns, "categories"):
        if asked.setdefault(name, "category") != "category":
            raise InputError(f"{name} is in both the numbers and the categories setting. Keep it in one.")
    # Groups that are coded 1, 2, 3 have no order.
    for attribute in grouping.attributes if grouping else ():
        asked.setdefault(attribute.column, "number" if attribute.threshold else "category")
    return asked
