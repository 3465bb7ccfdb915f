"""What is derived from a reproduction's runs: results.md, results.csv, results.tex, figures and report.html."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fedfair.metrics.intervals import interval
from fedfair.reports.latex import escaped, latex_table
from fedfair.reports.page import figure, write_page
from fedfair.reproduction.figures import Figures, by_seed, shown_range
from fedfair.reproduction.text import LEGEND, LETTERS, Document, Sheet, as_text
from fedfair.storage.files import write_csv, write_json, write_text

_RAISED = re.compile(f" ?([{''.join(LETTERS)}˒]+)")


def write_exports(reproduction: Figures) -> None:
    """Write every export, and then the summary."""
    folder, text = reproduction.path, as_text(reproduction)
    pictures = {sheet.name: list(_pictures(reproduction, sheet.name)) for sheet in text.sheets}
    for name, source, _ in (picture for group in pictures.values() for picture in group):
        write_text(folder / f"{name}.svg", b64decode(source.partition(",")[2]).decode())
    write_text(folder / "results.md", markdown(text))
    write_text(folder / "results.tex", latex(text))
    write_csv(folder / "results.csv", reproduction.table)
    reports = {
        f"{row}, {column}": [t.path.relative_to(folder) for t in cell.trials if (t.path / "report.html").exists()]
        for (row, column), cell in reproduction.holdings.shown.items()
    }
    reports = {cell: paths for cell, paths in reports.items() if paths}
    write_page(
        folder / "report.html",
        "reproduction/report.html",
        title=text.title,
        text=text,
        pictures=pictures,
        reports=reports,
    )
    write_json(folder / "summary.json", reproduction.summary)


def markdown(text: Document) -> str:
    """A section that can be pasted into a page."""

    def plain(words: str) -> str:
        return re.sub(r"([\\`*|<]|(?<!\w)_|\](?=\())", r"\\\1", " ".join(words.split()))

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(plain, cells))} |"

    blocks = [f"## {plain(text.title)}", *map(plain, text.opening)]
    for sheet in text.sheets:
        rule = "|:--|" + "--:|" * (sheet.cells.shape[1] - 1)
        lines = [line(sheet.cells.columns), rule, *map(line, sheet.cells.to_numpy())]
        blocks += [f"### {plain(sheet.title)}", plain(sheet.caption), "\n".join(lines)]
    if notes := [f"{mark} {note}" for mark, note in text.notes.items()] + text.missing:
        blocks += ["### Notes", "\n".join(f"- {plain(note)}" for note in notes)]
    return "\n\n".join(blocks) + "\n"


def latex(text: Document) -> str:
    """A floating table for each, with its own notes."""
    comments = [text.title, "Needs the packages booktabs and adjustbox.", *text.missing]
    head = "\n".join(f"% {' '.join(comment.split())}" for comment in comments)
    return "\n\n".join([head, *(_latex_table(sheet, text) for sheet in text.sheets)]) + "\n"


def _latex_table(sheet: Sheet, text: Document) -> str:
    def plain(words: str) -> str:
        return _RAISED.sub(
            lambda m: rf"\textsuperscript{{{''.join(LETTERS.get(c, ',') for c in m[1])}}}", escaped(words)
        )

    notes = [f"{mark}{note}" for mark, note in text.notes.items() if mark in sheet.marks]
    warnings = text.opening[: text.opening.index(LEGEND) - 1]
    return latex_table(sheet.cells, f"{sheet.title}. {sheet.caption}", [*warnings, LEGEND, *notes], plain)


def _pictures(reproduction: Figures, name: str) -> Iterator[tuple[str, str, str]]:
    """For each column of a table that is a figure: a file name, the image and its caption."""
    preset = reproduction.holdings.preset
    if preset.tables[name].plot:
        for column in dict.fromkeys(entry.column.partition("@")[0] for entry in reproduction.entries[name]):
            draw = partial(_plot, reproduction=reproduction, name=name, column=column)
            yield f"{name}-{column}", figure(draw), f"{preset.columns[column].label}: means and 95% intervals."


def _plot(axes: Axes, reproduction: Figures, name: str, column: str) -> None:
    held = reproduction.holdings
    table = held.preset.tables[name]
    assert table.plot is not None
    shown = table.figures[0]
    pattern = re.compile(r"(\d+)".join(map(re.escape, shown.key.split("{at}"))))
    for colour, row in enumerate(table.rows):
        trials = held.shown[row, column].trials if (row, column) in held.shown else []
        if points := sorted({int(found[1]) for t in trials for key in t.summary if (found := pattern.fullmatch(key))}):
            mean, half = np.array([interval(by_seed(trials, shown, str(at))) for at in points]).T
            axes.plot(points, mean, ".-", color=f"C{colour}", label=held.preset.rows[row].label)
            possible = shown_range(trials, shown)
            low, high = np.clip([mean - half, mean + half], min(possible), max(possible))
            axes.fill_between(points, low, high, color=f"C{colour}", alpha=0.12, lw=0)
    stars = [e for e in reproduction.entries[name] if e.printed and e.column.startswith(f"{column}@")]
    if stars:
        places = [int(entry.column.partition("@")[2]) for entry in stars]
        axes.plot(places, [entry.published[0] for entry in stars], "k*", ms=10, label="published")
    axes.set(xlabel=table.plot.x, ylabel=table.plot.y, xscale="log" if table.plot.log else "linear")
    axes.grid(axis="y", alpha=0.3)
    axes.legend(fontsize=8, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
