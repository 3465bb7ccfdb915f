"""`fedfair acquire`."""

import sys
from contextlib import redirect_stdout
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fedfair
from fedfair.cli.flags import Assignments, Json, Out, with_flags
from fedfair.config.acquire import AcquireSettings

if TYPE_CHECKING:
    from fedfair.results.acquisition import Acquisition

Data = Annotated[str, typer.Argument(help="A table's file or folder, or a name such as made-up-loans.")]
Pool = Annotated[
    Path | None,
    typer.Option(help="A file of new rows to choose from, labelled or not; by default, copies of training rows."),
]


@with_flags(
    AcquireSettings,
    {
        "Acquisition": "method metric budget rows seed",
        "Table": "label favourable sensitive privileged drop keep rename data_dir",
    },
)
def acquire(
    data: Data,
    pool: Pool = None,
    out: Out = None,
    json: Json = False,
    assignments: Assignments = None,
    **settings: Any,
) -> None:
    """Choose the rows to add to a table, so that its model treats groups alike."""
    with redirect_stdout(sys.stderr):  # a download prints
        result = fedfair.acquire(data, pool=pool, out=out, set=assignments, **settings)
    show_acquisition(result, as_json=json)


def show_acquisition(result: "Acquisition", *, as_json: bool = False) -> None:
    """What to acquire and what it buys; or the summary alone, as JSON."""
    from rich.console import Console

    from fedfair.cli.display import print_table
    from fedfair.results.acquisition_report import before_and_after, gap_meaning, verdict

    summary = result.summary
    if as_json:
        print(dumps(summary, indent=2))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    console.print("\n".join(summary["notes"]), style="dim", end="\n\n")
    console.print(" ".join(verdict(summary)))
    print_table(before_and_after(summary))
    console.print(gap_meaning(summary), style="dim", end="\n\n")
    for sentence in summary["description"]:
        console.print(f"Collect {sentence}")
    for caution in summary["cautions"]:
        console.print(f"Check: {caution}", style="yellow")
    console.print(f"Rows: {result.path / 'acquired.csv'}\nReport: {result.path / 'report.html'}", soft_wrap=True)
