"""The groups that the sensitive columns make, and which of them is privileged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedfair.config.table import TableSettings
from fedfair.data.tables.columns import (
    ColumnKind,
    describe_spellings,
    read_categories,
    sampled_numbers,
)
from fedfair.data.tables.cuts import Cut, check_splits, cut_for
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import counted, listing, match_column
from fedfair.data.tables.values import Finder, Values, recode
from fedfair.errors import InputError
from fedfair.vectors import Ints

MOST_GROUPS = 200
_MOST_NUMERIC_GROUPS = 12
_FEWEST_NEW, _MOST_NEW = 10, 0.05


@dataclass(frozen=True)
class _Attribute:
    column: str
    names: tuple[str, ...]
    threshold: Cut | None


@dataclass(frozen=True)
class Grouping:
    """How the sensitive columns' cells become group codes."""

    attributes: tuple[_Attribute, ...]
    members: tuple[tuple[int, ...], ...]
    """Each group's code in every attribute."""
    names: tuple[str, ...]
    privileged: int | None

    @property
    def kinds(self) -> dict[str, ColumnKind]:
        """How a model sees the sensitive columns. Groups that are coded 1, 2, 3 have no order."""
        return {a.column: "number" if a.threshold and not a.threshold.values else "category" for a in self.attributes}

    def codes(self, source: Source, settings: TableSettings, notes: list[str]) -> Ints:
        """The groups of other rows: -1 where a cell is missing or the group is a new one."""
        columns = []
        for attribute in self.attributes:
            values = _read(source, attribute.column, attribute.threshold, settings, notes)
            columns.append(own := values.codes_among(attribute.names))
            _check_same_words(values, own, attribute, source.name)
        codes, members = _intersect(columns)
        known = {member: code for code, member in enumerate(self.members)}
        codes = recode(codes, [known.get(member, -1) for member in members])
        if (outside := codes < 0).any():
            notes.append(f"{counted(outside.sum(), 'row')} in no known group, first {source.first(outside)}.")
        return codes


def read_groups(
    source: Source, columns: Sequence[str], settings: TableSettings, notes: list[str]
) -> tuple[Grouping, Ints]:
    """The grouping, and each row's group: -1 where a sensitive cell is missing."""
    attributes, column_codes, privileged_codes, remarks = [], [], [], []
    for column, given in zip(columns, _one_each(settings.privileged, columns), strict=True):
        if (threshold := cut_for(given, source, column, settings)) is None:
            _check_not_continuous(source.sample(column), column, settings)
        values = _read(source, column, threshold, settings, notes)
        if threshold:
            check_splits(values, "privileged")
            privileged_codes.append(1)
        elif given is not None:
            privileged_codes.append(Finder(values.names).require(given, f"privileged value of {column}:"))
        _check_group_count(values.names, column)
        attributes.append(_Attribute(column, values.names, threshold))
        column_codes.append(values.codes)
        remarks += describe_spellings(source, values)
    codes, members = _intersect(column_codes)
    names = tuple(_name(member, attributes) for member in members)
    title = " and ".join(columns)
    _check_group_count(names, title)
    privileged = None
    if wanted := tuple(privileged_codes):
        if wanted not in members:
            raise InputError(
                f"No row is in the privileged group {_name(wanted, attributes)}. Choose from: {listing(names, 40)}."
            )
        privileged = members.index(wanted)
        remarks.append(f"{names[privileged]} is privileged")
    if absent := int((codes < 0).sum()):
        remarks.append(f"{counted(absent, 'row')} in no group, for a missing value")
    sizes = (f"{name} ({count:,})" for name, count in zip(names, Values(codes, names).counts, strict=True))
    notes.append(f"{title}: {'; '.join([f'sensitive, with the groups {listing(sizes)}', *remarks])}.")
    return Grouping(tuple(attributes), tuple(members), names, privileged), codes


def _check_same_words(values: Values, codes: Ints, attribute: _Attribute, file: str) -> None:
    """Many rows of new groups, and none of a known one: most likely, the same groups under other names."""
    new = (codes < 0) & (values.codes >= 0)
    unused = [name for code, name in enumerate(attribute.names) if code not in codes]
    if unused and new.sum() >= max(_FEWEST_NEW, _MOST_NEW * len(codes)):
        raise InputError(
            f"{attribute.column} is {listing((values.names[code] for code in np.unique(values.codes[new])), 4)} in "
            f"{counted(new.sum(), 'row')} of {file}, and never {listing(unused, 4)} as in the table. "
            "Give the groups the table's names, or remove the rows of new groups."
        )


def _one_each(privileged: tuple[str, ...], columns: Sequence[str]) -> Sequence[str | None]:
    if not privileged:
        return [None] * len(columns)
    if len(columns) == 1:
        return [", ".join(privileged)]  # the commas belong to the value, as in "White, not Hispanic"
    if len(privileged) != len(columns):
        raise InputError(
            f"--privileged has {counted(len(privileged), 'value')} for {len(columns)} sensitive columns. "
            f"Give one for each of {listing(columns)}, in that order, or none."
        )
    return privileged


def _read(source: Source, column: str, threshold: Cut | None, settings: TableSettings, notes: list[str]) -> Values:
    return threshold(source, column, settings, notes) if threshold else read_categories(source, column, settings)


def _intersect(columns: list[Ints]) -> tuple[Ints, list[tuple[int, ...]]]:
    """A code for each combination that occurs, and the combinations."""
    codes: Ints = np.zeros(len(columns[0]), dtype=np.int64)
    members: list[tuple[int, ...]] = [()]
    for column in columns:
        size = int(column.max(initial=0)) + 1
        pairs = np.where((codes < 0) | (column < 0), -1, codes * size + column)
        counts = np.bincount(pairs + 1)[1:]
        members = [(*members[pair // size], pair % size) for pair in np.flatnonzero(counts).tolist()]
        codes = recode(pairs, np.cumsum(counts > 0) - 1)
    return codes, members


def _name(member: tuple[int, ...], attributes: list[_Attribute]) -> str:
    parts = []
    for code, attribute in zip(member, attributes, strict=True):
        name = attribute.names[code]
        # "1 & 0" would say nothing.
        bare = len(attributes) > 1 and (name.isdigit() or Finder(attribute.names).get("yes") >= 0)
        parts.append(f"{attribute.column} {name}" if bare else name)
    return " & ".join(parts)


def _check_not_continuous(sample: Source, column: str, settings: TableSettings) -> None:
    values = sampled_numbers(sample, column, settings)
    if len(np.unique(values)) > _MOST_NUMERIC_GROUPS and not match_column(column, settings.categories):
        raise InputError(
            f"The sensitive column {column} holds many different numbers, not groups. Cut it in two with a "
            f'threshold, such as --privileged ">={np.median(values):.6g}"; '
            f"or, if they are codes, use --set categories={column!r}."
        )


def _check_group_count(names: tuple[str, ...], title: str) -> None:
    if len(names) < 2:
        found = f"only the group {names[0]!r}" if names else "no group, as every row lacks a value"
        raise InputError(
            f"Sensitive {title} gives {found}, so there is nothing to compare. "
            "Add rows of another group, or choose another --sensitive column."
        )
    if len(names) > MOST_GROUPS:
        raise InputError(
            f"Sensitive {title} gives {len(names):,} groups, and the limit is {MOST_GROUPS}. "
            "Choose fewer or coarser --sensitive columns."
        )
