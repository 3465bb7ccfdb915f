"""`fedfair report` and `fedfair list`."""

from pathlib import Path
from typing import Annotated

import typer

import fedfair
from fedfair.config.flags import Json, Out


def report(
    folders: Annotated[list[Path], typer.Argument(help="A folder that fedfair wrote, or several of runs.")],
    out: Out = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="Also write paper/, with a LaTeX table and PDF figures.")
    ] = False,
    json: Json = False,
) -> None:
    """Rebuild a folder's tables and report.html, or make one comparison of several folders."""
    result = fedfair.report(*folders, out=out, paper=paper)
    result.show(as_json=json)
    if paper and not json:
        print(f"Table and figures: {result.path / 'paper'}")


def list_choices() -> None:
    """List the strategies, clients, data sets, partitions, models and presets."""
    from fedfair.reports.terminal import print_choices

    for kind, choices in fedfair.available().groupby("kind", sort=False):
        print_choices(str(kind), dict(zip(choices["name"], choices["description"], strict=True)))
