"""Printing results."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fedfair.metrics.verdicts import group_trials
from fedfair.reports import tables
from fedfair.reports.findings import conclusion
from fedfair.storage.runs import RunRecord

_MOST_CLIENTS = 30


def plain_console() -> Console:
    """A console that prints users' text as it is."""
    return Console(markup=False, highlight=False, emoji=False)


def print_runs(runs: Sequence[RunRecord], folder: Path, *, by_client: bool = False) -> None:
    """Any checks, one table, the conclusion, and where the rest is. A single run also gives its notes."""
    console = plain_console()
    for note in tables.notes(runs) if by_client else ():
        console.print(f"Note: {note}", style="dim")
    for caution in tables.notes(runs, "cautions"):
        console.print(f"Check: {caution}", style="yellow")
    console.print(tables.setting(runs), style="dim")
    groups = group_trials(runs)
    if by_client and len(runs[0].clients) <= _MOST_CLIENTS:
        print_table(tables.by_client(runs[0]), spare=tables.CLIENT_DETAILS)
    else:
        print_table(table := tables.brief(runs, groups), spare=["model", "best"])
        if marks := tables.marks_in(table):
            console.print(f"{marks}\n", style="dim")
    for heading, cells in tables.headed(groups).items():
        if heading:
            console.print(f"{heading[:1].upper()}{heading[1:]}:", style="bold")
        console.print(*conclusion(cells), "", sep="\n")
    console.print(f"Report: {folder / 'report.html'}", soft_wrap=True)


def print_table(frame: pd.DataFrame, spare: Sequence[str] = ()) -> None:
    """Print a table of text. Where it is too wide, `spare` columns go, and then intervals move under their means.

    No figure is ever cut.
    """
    console = Console()
    trials = [frame.drop(columns=list(spare[:count]), errors="ignore") for count in range(len(spare) + 1)]
    if console.is_terminal:
        trials.append(trials[-1].replace(r"(?<=\d) (?=[±(])", "\n", regex=True))
    for cells in trials:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for index, name in enumerate(cells.columns):
            table.add_column(Text(name.replace(" ", "\n", 1)), justify="right" if index else "left")
        for row in cells.itertuples(index=False):
            table.add_row(*map(Text, row))
        width = console.measure(table, options=console.options.update_width(10_000)).maximum
        if width <= console.width:
            break
    Console(width=width).print(table)


def print_choices(kind: str, choices: Mapping[str, str]) -> None:
    """A heading, and under it each name with its description."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", width=18, overflow="fold")
    for name, description in choices.items():
        table.add_row(f"  {name}", description)
    console = plain_console()
    console.print(kind.capitalize(), style="bold")
    console.print(table)
