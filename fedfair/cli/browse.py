"""`fedfair report` and `fedfair list`."""

from pathlib import Path
from typing import Annotated

import typer

import fedfair
from fedfair.cli.acquire import show_acquisition
from fedfair.cli.flags import Json
from fedfair.cli.reproduce import print_choices, show_reproduction


def report(
    folder: Annotated[Path, typer.Argument(help="A folder that fedfair wrote.")],
    paper: Annotated[
        bool, typer.Option("--paper", help="Also write paper/, with a LaTeX table and PDF figures.")
    ] = False,
    json: Json = False,
) -> None:
    """Rebuild a folder's tables and report.html."""
    from fedfair.cli.display import show
    from fedfair.results.acquisition import Acquisition
    from fedfair.results.reproduction_figures import Reproduction

    results = fedfair.report(folder, paper=paper)
    if isinstance(results, Acquisition):
        show_acquisition(results, as_json=json)
    elif isinstance(results, Reproduction):
        show_reproduction(results, as_json=json)
    else:
        show(results, as_json=json)
        if paper and not json:
            print(f"Table and figures: {results.path / 'paper'}")


def list_choices() -> None:
    """List the strategies, clients, data sets, partitions, models and presets."""
    for kind, choices in fedfair.available().groupby("kind", sort=False):
        print_choices(str(kind), dict(zip(choices["name"], choices["description"], strict=True)))
