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
from fedfair.reports.findings import findings
from fedfair.storage.runs import RunRecord

_MOST_CLIENTS = 30


def plain_console() -> Console:
    """A console that prints users' text as it is."""
    return Console(markup=False, highlight=False, emoji=False)


def print_runs(runs: Sequence[RunRecord], folder: Path, *, by_client: bool = False) -> None:
    """The closing tables and findings of a run or a comparison."""
    console = plain_console()
    console.print(tables.setting(runs))
    if by_client and len(runs[0].clients) <= _MOST_CLIENTS:
        print_table(tables.by_client(runs[0]))
    print_table(tables.overall(runs))
    if tables.online(runs):
        print_table(tables.overall(runs, further=True))
    console.print(tables.legend(runs), style="dim")
    for note in tables.notes(runs):
        console.print(f"Note: {note}", style="dim")
    for heading, cells in tables.headed(group_trials(runs)).items():
        console.print(f"\n{heading[:1].upper()}{heading[1:]}: " if heading else "\n", style="bold", end="")
        console.print(" ".join(findings(cells)))
    for caution in tables.notes(runs, "cautions"):
        console.print(f"Check: {caution}", style="yellow")
    console.print(f"\nReport: {folder / 'report.html'}", soft_wrap=True)


def print_table(frame: pd.DataFrame) -> None:
    """Print a table of text. Where it is too wide, intervals go under their means; no figure is ever cut."""
    console = Console()
    for cells in (frame, frame.replace(r"(?<=\d) (?=[±(])", "\n", regex=True)):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for index, name in enumerate(frame.columns):
            table.add_column(Text(name.replace(" ", "\n", 1)), justify="right" if index else "left")
        for row in cells.itertuples(index=False):
            table.add_row(*map(Text, row))
        width = console.measure(table, options=console.options.update_width(10_000)).maximum
        if width <= console.width or not console.is_terminal:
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
