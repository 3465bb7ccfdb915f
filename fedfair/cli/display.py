"""Printing results."""

import json

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fedfair.results import tables
from fedfair.results.findings import findings
from fedfair.results.folders import Comparison, Run
from fedfair.results.members import cells_of

_MOST_CLIENTS = 30


def show(results: Run | Comparison, *, as_json: bool = False) -> None:
    """The closing tables; or the summary alone, as JSON."""
    if as_json:
        print(json.dumps(results.summary, indent=2))
        return
    runs = results.runs if isinstance(results, Comparison) else [results]
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(tables.setting(runs))
    if isinstance(results, Run) and len(results.clients) <= _MOST_CLIENTS:
        print_table(tables.by_client(results))
    print_table(tables.overall(runs))
    if tables.online(runs):
        print_table(tables.overall(runs, further=True))
    console.print(tables.legend(runs), style="dim")
    for note in tables.notes(runs):
        console.print(f"Note: {note}", style="dim")
    for heading, cells in tables.headed(cells_of(runs)).items():
        console.print(f"\n{heading[:1].upper()}{heading[1:]}: " if heading else "\n", style="bold", end="")
        console.print(" ".join(findings(cells)))
    for caution in tables.notes(runs, "cautions"):
        console.print(f"Check: {caution}", style="yellow")
    console.print(f"\nReport: {results.path / 'report.html'}", soft_wrap=True)


def print_table(frame: pd.DataFrame) -> None:
    """Print a table of text. Where it is too wide, intervals go under their means; no figure is ever cut."""
    console = Console()
    for cells in (frame, frame.replace(" ±", "\n±", regex=True)):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for index, name in enumerate(frame.columns):
            table.add_column(Text(name.replace(" ", "\n", 1)), justify="right" if index else "left")
        for row in cells.itertuples(index=False):
            table.add_row(*map(Text, row))
        width = console.measure(table, options=console.options.update_width(10_000)).maximum
        if width <= console.width or not console.is_terminal:
            break
    Console(width=width).print(table)
