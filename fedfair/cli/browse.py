"""`fedfair report` and `fedfair list`."""

from pathlib import Path
from typing import Annotated

import typer

import fedfair
from fedfair.cli.acquire import show_acquisition
from fedfair.cli.flags import Json


def report(folder: Annotated[Path, typer.Argument(help="A folder that fedfair wrote.")], json: Json = False) -> None:
    """Rebuild a folder's tables and report.html."""
    from fedfair.cli.display import show
    from fedfair.results.acquisition import Acquisition

    results = fedfair.report(folder)
    if isinstance(results, Acquisition):
        show_acquisition(results, as_json=json)
    else:
        show(results, as_json=json)


def list_choices() -> None:
    """List the strategies, clients, data sets, partitions and models."""
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False)
    for kind, choices in fedfair.available().groupby("kind", sort=False):
        table = Table.grid(padding=(0, 2))
        table.add_column(style="cyan", width=16, overflow="fold")
        for name, description in zip(choices["name"], choices["description"], strict=True):
            table.add_row(f"  {name}", description)
        console.print(str(kind).capitalize(), style="bold")
        console.print(table)
