"""`fedfair reproduce`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

import fedfair
from fedfair.config.flags import Assignments, Json, Out, with_flags
from fedfair.config.run import RunConfig
from fedfair.errors import RunError

PresetArgument = Annotated[str, typer.Argument(help="neurips21, icml23, icml23-rl, qdb24, or a TOML file like theirs.")]
TablesFlag = Annotated[str | None, typer.Option(help="The tables to fill, with commas; by default all.")]
RowsFlag = Annotated[str | None, typer.Option(help="The methods to run, with commas; * matches anything.")]
ColumnsFlag = Annotated[str | None, typer.Option(help="The columns to run, with commas; * matches anything.")]
PresetSeedsFlag = Annotated[
    int | None, typer.Option(help="How many seeds, counted up from --seed; by default the preset's.")
]
QuickFlag = Annotated[bool, typer.Option("--quick", help="Shrink it to about two minutes, and download nothing.")]
AddFlag = Annotated[bool, typer.Option("--resume", help="Add to the folder --out, keeping finished runs.")]
ListFlag = Annotated[bool, typer.Option("--list", help="Name the preset's tables, rows and columns, and run nothing.")]


@with_flags(RunConfig, {"Changes": "rounds seed", "Machine": "data_dir runtime workers device"})
def reproduce(
    name: PresetArgument,
    tables: TablesFlag = None,
    rows: RowsFlag = None,
    columns: ColumnsFlag = None,
    contents: ListFlag = False,
    seeds: PresetSeedsFlag = None,
    quick: QuickFlag = False,
    out: Out = None,
    resume: AddFlag = False,
    json: Json = False,
    assignments: Assignments = None,
    **settings: Any,
) -> None:
    """Run a paper's experiments, and print our figures beside the published ones."""
    from fedfair.simulation.display import progress_display

    if contents:
        _show_contents(name)
        return
    settings |= {"tables": tables, "rows": rows, "columns": columns, "seeds": seeds, "set": assignments}
    with redirect_stdout(sys.stderr), progress_display() as on_round:
        result = fedfair.reproduce(
            name, quick=quick, out=out, resume=resume, on_round=on_round, on_job=print, **settings
        )
    result.show(as_json=json)
    if failed := result.summary["failed"]:
        raise RunError(
            f"{len(failed)} of the runs in {result.path} failed. The rest are kept; try again with --resume."
        )


def _show_contents(name: str) -> None:
    from fedfair.reports.terminal import print_choices
    from fedfair.reproduction.preset import read_preset

    preset = read_preset(name)
    print_choices("tables", {key: table.title for key, table in preset.tables.items()})
    print_choices("rows", {key: row.label for key, row in preset.rows.items()})
    print_choices("columns", {key: column.label for key, column in preset.columns.items()})
