"""`fedfair reproduce`."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from json import dumps
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fedfair
from fedfair.cli.flags import Assignments, Json, Out, with_flags
from fedfair.config.run import RunConfig
from fedfair.errors import RunError

if TYPE_CHECKING:
    from fedfair.results.reproduction_figures import Reproduction

Preset = Annotated[str, typer.Argument(help="neurips21, icml23, icml23-rl, qdb24, or a TOML file like theirs.")]
Tables = Annotated[str | None, typer.Option(help="The tables to fill, with commas; by default all.")]
Rows = Annotated[str | None, typer.Option(help="The methods to run, with commas; * matches anything.")]
Columns = Annotated[str | None, typer.Option(help="The columns to run, with commas; * matches anything.")]
Seeds = Annotated[int | None, typer.Option(help="How many seeds, counted up from --seed; by default the preset's.")]
Quick = Annotated[bool, typer.Option("--quick", help="Shrink it to about two minutes, and download nothing.")]
Resume = Annotated[bool, typer.Option("--resume", help="Add to the folder --out, keeping finished runs.")]
Contents = Annotated[bool, typer.Option("--list", help="Name the preset's tables, rows and columns, and run nothing.")]


@with_flags(RunConfig, {"Changes": "rounds seed", "Machine": "data_dir runtime workers device"})
def reproduce(
    name: Preset,
    tables: Tables = None,
    rows: Rows = None,
    columns: Columns = None,
    contents: Contents = False,
    seeds: Seeds = None,
    quick: Quick = False,
    out: Out = None,
    resume: Resume = False,
    json: Json = False,
    assignments: Assignments = None,
    **settings: Any,
) -> None:
    """Run a paper's experiments, and print our figures beside the published ones."""
    from fedfair.cli.progress import progress_display

    if contents:
        _show_contents(name)
        return
    settings |= {"tables": tables, "rows": rows, "columns": columns, "seeds": seeds, "set": assignments}
    with redirect_stdout(sys.stderr), progress_display() as on_round:
        result = fedfair.reproduce(
            name, quick=quick, out=out, resume=resume, on_round=on_round, on_job=print, **settings
        )
    show_reproduction(result, as_json=json)
    if failed := result.summary["failed"]:
        raise RunError(
            f"{len(failed)} of the runs in {result.path} failed. The rest are kept; try again with --resume."
        )


def show_reproduction(result: "Reproduction", *, as_json: bool = False) -> None:
    """Every table that has runs; or the summary alone, as JSON."""
    from rich.console import Console

    from fedfair.cli.display import print_table
    from fedfair.results.reproduction_text import as_text

    if as_json:
        print(dumps(result.summary, indent=2))
        return
    console, text = Console(markup=False, highlight=False, emoji=False), as_text(result)
    console.print(text.title, style="bold")
    console.print("\n".join(text.opening), end="\n\n")
    for sheet in text.sheets:
        console.print(sheet.title, style="bold")
        console.print(sheet.caption, style="dim")
        cells = sheet.cells.replace(r" \[", "\n[", regex=True)
        widths = [max(len(line) for cell in column for line in cell.split("\n")) + 3 for _, column in cells.items()]
        fit = max(1, (console.width - widths[0]) // max(*widths[1:], 12))
        for start in range(1, len(widths), fit):  # a wide table goes in parts
            print_table(cells.iloc[:, [0, *range(start, min(start + fit, len(widths)))]])
    for mark, note in text.notes.items():
        console.print(f"{mark} {note}", style="dim")
    for line in text.missing:
        console.print(line)
    console.print(f"Tables: {result.path / 'results'}.md, .csv, .tex", soft_wrap=True)
    console.print(f"Report: {result.path / 'report.html'}", soft_wrap=True)


def _show_contents(name: str) -> None:
    from fedfair.config.preset import read_preset

    preset = read_preset(name)
    print_choices("tables", {key: table.title for key, table in preset.tables.items()})
    print_choices("rows", {key: row.label for key, row in preset.rows.items()})
    print_choices("columns", {key: column.label for key, column in preset.columns.items()})


def print_choices(kind: str, choices: Mapping[str, str]) -> None:
    """A heading, and under it each name with its description."""
    from rich.console import Console
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", width=18, overflow="fold")
    for name, description in choices.items():
        table.add_row(f"  {name}", description)
    console = Console(markup=False, highlight=False)
    console.print(kind.capitalize(), style="bold")
    console.print(table)
