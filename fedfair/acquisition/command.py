"""`fedfair acquire`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import fedfair
from fedfair.acquisition.settings import AcquireSettings
from fedfair.config.flags import Assignments, Json, Out, with_flags

DataArgument = Annotated[str, typer.Argument(help="A table's file or folder, or a name such as made-up-loans.")]
PoolFlag = Annotated[
    Path | None,
    typer.Option(help="A file of new rows to choose from, labelled or not; by default, copies of training rows."),
]


@with_flags(
    AcquireSettings,
    {
        "Acquisition": "method metric budget rows price money estimator seed",
        "Table": "label favourable sensitive privileged split test names drop keep rename data_dir",
    },
)
def acquire(
    data: DataArgument,
    pool: PoolFlag = None,
    out: Out = None,
    json: Json = False,
    assignments: Assignments = None,
    **settings: Any,
) -> None:
    """Choose the rows to add to a table, so that its model treats groups alike."""
    with redirect_stdout(sys.stderr):  # a download prints
        result = fedfair.acquire(data, pool=pool, out=out, set=assignments, **settings)
    result.show(as_json=json)
