"""`fedfair predict`."""

from math import isnan
from pathlib import Path
from typing import Annotated, Any

import typer

import fedfair
from fedfair.config.flags import Assignments, with_flags
from fedfair.config.table import TableSettings
from fedfair.simulation.command import refuse_early


@with_flags(TableSettings, {"Table": "names rename"})
def predict(
    run: Annotated[Path, typer.Argument(help="The folder of a run, a comparison, or a deployment's result.")],
    file: Annotated[Path, typer.Argument(help="A table of new rows, or an .npz file of new examples.")],
    member: Annotated[str | None, typer.Option(help="Whose model to use, where they differ.")] = None,
    strategy: Annotated[str | None, typer.Option(help="In a comparison; by default the one put forward.")] = None,
    out: Annotated[Path | None, typer.Option(help="The file to write; by default FILE-predicted.csv.")] = None,
    assignments: Assignments = None,
    **settings: Any,
) -> None:
    """Write a file's rows with a saved model's predictions."""
    refuse_early(None, {"dataset": file})
    out = out or Path(f"{file.name.partition('.')[0]}-predicted.csv")
    table = fedfair.predict(run, file, member=member, strategy=strategy, out=out, set=assignments, **settings)
    for caution in table.attrs["cautions"]:
        print(f"Check: {caution}")
    if scores := {name.replace("_", " "): score for name, score in table.attrs["scores"].items() if not isnan(score)}:
        print(f"On the rows that have a label: {', '.join(f'{name} {score:.3f}' for name, score in scores.items())}.")
    print(f"Model: {table.attrs['model']}\nPredictions for {len(table):,} rows: {out}")
