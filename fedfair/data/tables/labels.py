"""The label: its classes and which of them is the good outcome, or else a number."""

import re
from dataclasses import dataclass

import numpy as np

from fedfair.config.table import TableSettings
from fedfair.data.dataset import Labels, is_measured
from fedfair.data.tables.columns import (
    describe_spellings,
    missing_markers,
    read_categories,
    read_measures,
    sampled_numbers,
)
from fedfair.data.tables.cuts import Cut, check_splits, cut_for
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import counted, listing, match_column, words_of
from fedfair.data.tables.values import Finder, Values, is_yes_no, read_values, recode
from fedfair.errors import InputError

MOST_CLASSES = 100
_ADVERSE = re.compile(
    r"\b(default|delinquen|fraud|readmi|churn|attrition|died|dead\b|death|deceased|mortality|recid|reoffen|rearrest|"
    r"reject|denied|fail|bad\b|relapse|dropout|drop(ped)? out|bankrupt|disease|ill\b|illness|sick|cancer|tumou?r|"
    r"malignan|diabet|infect|sepsis|stroke|attack|complicat|recurr|injur|overdose|adverse|arrest|spam)"
)
"""Labels whose yes nobody wants."""
_NEGATED = re.compile(r"\b(no|not|non|never|free|without)\b")


@dataclass(frozen=True)
class Label:
    """How a column's cells become class codes."""

    column: str
    classes: tuple[str, ...]
    """None, if it is a number."""
    favourable: int | None
    threshold: Cut | None

    def codes(self, source: Source, settings: TableSettings, notes: list[str]) -> Labels:
        """The classes of other rows, -1 where the cell is empty; or their numbers, and NaN."""
        if not self.classes:
            return read_measures(source, self.column, "number", settings).values
        if self.threshold:
            return _cut(self.threshold, self.favourable, source, self.column, settings, notes).codes
        values = read_categories(source, self.column, settings)
        finder = Finder(self.classes)
        kind = f"{self.column} value in {source.name}:"
        return recode(values.codes, [finder.require(name, kind) for name in values.names])


def read_label(source: Source, column: str, settings: TableSettings, notes: list[str]) -> tuple[Label, Labels]:
    """The label, and what `Label.codes` gives for these rows."""
    favourable: int | None
    if threshold := cut_for(settings.favourable, source, column, settings):
        favourable = int("<" not in threshold.sign)
        values = _cut(threshold, favourable, source, column, settings, notes)
        check_splits(values, "favourable")
    elif _is_number(source.sample(column), column, settings):
        notes.append(f"{column}: the label, a number to predict (--task classes takes its values for classes).")
        return (label := Label(column, (), None, None)), label.codes(source, settings, notes)
    else:
        values = read_categories(source, column, settings)
        _check_class_count(values, column)
        _check_one_coding(source, column, settings)
        favourable = _favourable(values.names, column, settings)
    sizes = (f"{name} ({count:,})" for name, count in zip(values.names, values.counts, strict=True))
    remarks = [f"the label, with the classes {listing(sizes)}", *describe_spellings(source, values)]
    if favourable is not None and (settings.sensitive or settings.favourable):
        remarks.append(f"{values.names[favourable]} is favourable")
    for code in np.flatnonzero(values.counts == 1)[:3]:
        remarks.append(f"check {values.names[code]!r}, which is only in {source.first(values.codes == code)}")
    notes.append(f"{column}: {'; '.join(remarks)}.")
    return Label(column, values.names, favourable, threshold), values.codes


def _cut(
    threshold: Cut, favourable: int | None, source: Source, column: str, settings: TableSettings, notes: list[str]
) -> Values:
    """Two classes, of which `favourable` meets the threshold. Their order must not depend on which is good."""
    values = threshold(source, column, settings, notes)
    return values if favourable else Values(recode(values.codes, [1, 0]), values.names[::-1])


def _favourable(classes: tuple[str, ...], column: str, settings: TableSettings) -> int | None:
    if settings.favourable is not None:
        return Finder(classes).require(settings.favourable, f"favourable value of {column}:")
    if set(classes) != {"-1", "1"} and not is_yes_no(classes):
        return None
    yes = classes.index("1") if "-1" in classes else Finder(classes).get("yes")
    words = words_of(column)
    return 1 - yes if _ADVERSE.search(words) and not _NEGATED.search(words) else yes


def _check_one_coding(source: Source, column: str, settings: TableSettings) -> None:
    """Beside a site's yes and no, another's 1 and 2 would count as further classes."""
    if len(source.origins) < 2 or match_column(column, settings.categories):
        return
    used = {file.name: read_values(cells, missing_markers(settings)).names for file, cells in source.by_origin(column)}
    plain = [file for file, names in used.items() if is_yes_no(names)]
    if plain and (odd := [file for file, names in used.items() if len(names) == 2 and file not in plain]):
        raise InputError(
            f"The label {column} is {' or '.join(used[odd[0]])} in {odd[0]}, but {' or '.join(used[plain[0]])} in "
            f"{plain[0]}. Write it alike in both; or, if these are different classes, use --set categories={column!r}."
        )


def _is_number(sample: Source, column: str, settings: TableSettings) -> bool:
    values = sampled_numbers(sample, column, settings)
    distinct, is_numeric = len(np.unique(values)), len(values) * 2 > len(sample.frame)
    if settings.task == "regression" and not (is_numeric and distinct > 1):
        raise InputError(f"The label {column} does not hold numbers that vary. Leave out --task regression.")
    is_number = settings.task == "regression" or (settings.task == "auto" and is_numeric and is_measured(values))
    if is_number and (settings.sensitive or settings.favourable):
        raise InputError(
            f"The label {column} is a measurement, from about {values.min():g} to {values.max():g}, and a gap between "
            f'groups needs classes. Cut it in two with a threshold, such as --favourable ">={np.median(values):.6g}".'
        )
    return is_number


def _check_class_count(values: Values, column: str) -> None:
    count, rows = len(values.names), int(values.counts.sum())
    if not count:
        raise InputError(f"The label {column} is empty in every row. Fill it in, or choose another --label.")
    if count == 1:
        raise InputError(
            f"The label {column} is {values.names[0]!r} in every row, so there is nothing to learn. "
            "Add rows with another outcome, or choose another --label."
        )
    if count > MOST_CLASSES or (count > 10 and count * 2 > rows):
        raise InputError(
            f"The label {column} has {count:,} different values in {counted(rows, 'row')}, such as "
            f"{listing(values.names, 3)}. Choose a --label with up to {MOST_CLASSES} classes that repeat."
        )
