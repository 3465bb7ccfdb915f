"""A reproduction as tables of text, the same in the terminal, Markdown, LaTeX and the report."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, product
from math import isnan

import pandas as pd

from fedfair.metrics.intervals import Range, interval, with_interval
from fedfair.reports.tables import UNDEFINED
from fedfair.reproduction.figures import Entry, Figures
from fedfair.reproduction.preset import Figure, Preset, PresetTable

LEGEND = (
    "A cell is our mean over seeds ± its 95% interval, then the published figure, as printed, in [brackets]. "
    f"{UNDEFINED} is undefined, and an empty cell was not run. "
    "A raised letter on a cell, row or column points to a note."
)
LETTERS = dict(zip("ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ", "abcdefghijklmnoprstuvwxyz", strict=True))
_MISSING = {
    "skipped": "",
    "failed": "",
    "unfinished": "Go on with --resume.",
    "not_shown": "The folder holds further runs of these, with fewer rounds or more changes.",
}
_DIGITS = re.compile(r"\d+(?:,\d{3})*")


@dataclass(frozen=True)
class Sheet:
    """One table, ready to print."""

    name: str
    title: str
    caption: str
    cells: pd.DataFrame
    marks: set[str]
    """The notes that it points to."""


@dataclass(frozen=True)
class Document:
    """Everything that is said of a reproduction."""

    title: str
    opening: list[str]
    sheets: list[Sheet]
    notes: dict[str, str]
    """By their raised letters."""
    missing: list[str]
    """What was skipped, has failed or is unfinished."""


class _Notes:
    """Hands out raised letters, one for each note, whichever tables point to it."""

    def __init__(self) -> None:
        self._letters = ("".join(each) for length in count(1) for each in product(LETTERS, repeat=length))
        self._marks: dict[str, str] = {}
        self.used: set[str] = set()

    def marks(self, notes: Iterable[str]) -> str:
        marks = [self._marks.get(note) or self._marks.setdefault(note, next(self._letters)) for note in notes]
        self.used |= set(marks)
        return f" {'˒'.join(marks)}" if marks else ""

    @property
    def by_mark(self) -> dict[str, str]:
        return {mark: note for note, mark in self._marks.items()}


def as_text(reproduction: Figures) -> Document:
    """The tables that the folder has runs for, without their empty rows and columns."""
    held, notes = reproduction.holdings, _Notes()
    merged = _merged(note for cell in held.shown.values() for t in cell.trials for note in t.summary.get("notes", []))
    sheets = [_sheet(held.preset, name, entries, notes, merged) for name, entries in reproduction.entries.items()]
    opening = [held.preset.description, LEGEND]
    if held.quick:
        opening.insert(0, "This is a --quick run: shrunk as its notes say, and so no test of the published figures.")
    return Document(f"{held.name}: {held.preset.title}", opening, sheets, notes.by_mark, _missing(reproduction))


def _sheet(preset: Preset, name: str, entries: list[Entry], notes: _Notes, merged: dict[str, str]) -> Sheet:
    """A note that holds for the whole table, a column or a row is marked there, and not on each cell."""
    table = preset.tables[name]
    left = {(e.row, e.column): dict.fromkeys([_seeds(e.seeds), *(merged.get(n, n) for n in e.notes)]) for e in entries}

    def shared(row: str | None = None, column: str | None = None) -> list[str]:
        group = [said for (r, c), said in left.items() if row in (None, r) and column in (None, c)]
        common = [note for note in group[0] if all(note in said for said in group)]
        for said, note in product(group, common):
            del said[note]
        return common

    notes.used = set()
    caption = table.caption + (f" Published: {table.source}." if table.source else "")
    seeds, everywhere = _seeds(entries[0].seeds), shared()
    if seeds in everywhere:
        caption += f" {seeds}"
    caption += notes.marks(note for note in everywhere if note != seeds)
    columns = [column for column in preset.columns_of(table) if any(column == c for _, c in left)]
    headings = [_heading(preset, table, column) + notes.marks(shared(column=column)) for column in columns]
    rows = {row: preset.rows[row].label + notes.marks(shared(row=row)) for row in dict.fromkeys(r for r, _ in left)}
    cells = {(e.row, e.column): _cell(table, e, notes.marks(left[e.row, e.column])) for e in entries}
    lines = [[label, *(cells.get((row, column), "") for column in columns)] for row, label in rows.items()]
    head, *body = zip(["", *headings], *lines, strict=True) if table.upright else [["Method", *headings], *lines]
    return Sheet(name, table.title, caption, pd.DataFrame(body, columns=list(head)), notes.used)


def _heading(preset: Preset, table: PresetTable, column: str) -> str:
    name, _, at = column.partition("@")
    return preset.columns[name].label + (f" {table.point.replace('{at}', at)}" if at else "")


def _cell(table: PresetTable, entry: Entry, marks: str) -> str:
    first, *others = map(_figure, entry.values, entry.ranges, table.figures, strict=False)
    ours = first + (f" ({', '.join(others)})" if others else "") + marks
    return f"{ours} [{entry.printed}]" if entry.printed else ours


def _figure(values: pd.Series, possible: Range, figure: Figure) -> str:
    mean, half_width = interval(values)
    if isnan(mean):
        return UNDEFINED
    text = with_interval(mean, half_width, possible, lambda value: format(value, figure.style))
    return text if values.count() == len(values) else f"{text} in {values.count()} of {len(values)} seeds"


def _seeds(seeds: Sequence[int]) -> str:
    if len(seeds) == 1:
        return f"One seed ({seeds[0]})."
    whole = seeds[-1] - seeds[0] + 1 == len(seeds)
    return f"{len(seeds)} seeds ({f'{seeds[0]}–{seeds[-1]}' if whole else ', '.join(map(str, seeds))})."


def _merged(notes: Iterable[str]) -> dict[str, str]:
    """For each of the runs' notes, one that stands for all that differ only in numbers, with their range."""
    alike = defaultdict(list)
    for note in dict.fromkeys(notes):
        alike[tuple(_DIGITS.split(note))].append(note)
    merged: dict[str, str] = {}
    for words, group in alike.items():
        spans = []
        for numbers in zip(*map(_DIGITS.findall, group), strict=True):
            ordered = sorted(numbers, key=lambda number: int(number.replace(",", "")))
            spans.append("–".join(dict.fromkeys([ordered[0], ordered[-1]])))
        merged |= dict.fromkeys(group, "".join(word + span for word, span in zip(words, [*spans, ""], strict=True)))
    return merged


def _missing(reproduction: Figures) -> list[str]:
    """One line for each reason. A column's name stands alone where the reason holds for all its rows."""
    summary, lines = reproduction.summary, []
    asked = defaultdict(set)
    for each in reproduction.holdings.cells:
        asked[each.column].add(each.row)
    for kind, usual in _MISSING.items():
        by_reason: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        for cell in summary[kind]:
            by_reason[cell.get("reason", usual)][cell["column"]][cell["row"]] = None
        for reason, columns in by_reason.items():
            places = defaultdict(list)
            for column, rows in columns.items():
                places["" if rows.keys() == asked[column] and len(rows) > 1 else f"{', '.join(rows)} in "].append(
                    column
                )
            where = "; ".join(rows + ", ".join(names) for rows, names in places.items())
            lines.append(f"{kind.replace('_', ' ').capitalize()}: {where}. {reason}")
    return lines
