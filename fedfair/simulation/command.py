"""`fedfair run`, `fedfair compare` and `fedfair export`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import fedfair
from fedfair.config.flags import Assignments, Json, Out, with_flags
from fedfair.config.run import RunConfig
from fedfair.config.sources import gather

Config = Annotated[Path | None, typer.Argument(help="A TOML file of settings, which flags override.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the folder --out, from its last checkpoint.")]
NoStandalone = Annotated[
    bool | None,
    typer.Option("--no-standalone", help="Skip the train-alone baseline, and the metrics that need it."),
]
Final = Annotated[bool | None, typer.Option("--final", help=RunConfig.model_fields["final"].description)]
Board = Annotated[Path | None, typer.Option(help="A folder to write each round to, for TensorBoard.")]
Seeds = Annotated[int | None, typer.Option(help="How many seeds, counted up from --seed; by default 3.")]
Sweep = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=A,B", help="Run once for each value of any setting, by its TOML path. May be repeated."),
]

_settings = with_flags(
    RunConfig,
    {
        "Federation": "strategy client clients rounds seed participation budget mix leave",
        "Data": "dataset data_dir partition examples",
        "Tables": "label task favourable sensitive privileged split test names drop keep rename metric",
        "Training": "model epochs batch_size lr score eval_every",
        "Privacy": "epsilon delta",
        "Machine": "runtime workers device",
    },
)


@_settings
def run(
    config: Config = None,
    out: Out = None,
    resume: Resume = False,
    json: Json = False,
    assignments: Assignments = None,
    no_standalone: NoStandalone = None,
    final: Final = None,
    tensorboard: Board = None,
    **settings: Any,
) -> None:
    """Run one simulation."""
    settings |= {"final": final, "set": assignments, "no_standalone": no_standalone}
    refuse_early(config, settings)
    with _watching(tensorboard) as on_round:
        result = fedfair.run(config, out=out, resume=resume, on_round=on_round, **settings)
    result.show(as_json=json)


@_settings
def compare(
    config: Config = None,
    seeds: Seeds = None,
    sweep: Sweep = None,
    out: Out = None,
    resume: Resume = False,
    json: Json = False,
    assignments: Assignments = None,
    no_standalone: NoStandalone = None,
    tensorboard: Board = None,
    **settings: Any,
) -> None:
    """Compare strategies over seeds: by default fedavg, cgsv, sync, assured and once.

    --strategy, --partition and --client take lists with commas. With --resume, those, --seeds and --sweep add to a
    finished comparison.
    """
    settings |= {"seeds": seeds, "sweep": sweep or None, "set": assignments, "no_standalone": no_standalone}
    refuse_early(config, settings)
    with _watching(tensorboard) as on_round:
        result = fedfair.compare(config, out=out, resume=resume, on_round=on_round, **settings)
    result.show(as_json=json)


@_settings
def export(
    config: Config = None,
    server: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the members reach it.")] = "127.0.0.1:8443",
    out: Out = None,
    assignments: Assignments = None,
    no_standalone: NoStandalone = None,
    **settings: Any,
) -> None:
    """Write a run as a secure Flower deployment: the app, certificates, keys, and the commands for each machine."""
    settings |= {"set": assignments, "no_standalone": no_standalone}
    with redirect_stdout(sys.stderr):
        folder = fedfair.export(config, out=out, server=server, **settings)
    print((folder / "data" / "README.txt").read_text(encoding="utf-8"))
    print(f"What leaves each site: {folder / 'disclosure.html'}\nThe commands for each machine: {folder / 'README.md'}")


def refuse_early(config: Path | None, settings: dict[str, Any]) -> None:
    """Look at the files' sizes before torch is imported, which takes seconds."""
    if (path := Path(str(gather(config, settings).get("dataset"))).expanduser()).is_file():
        from fedfair.data.tables.sizes import check_file
        from fedfair.npy import check_npz

        (check_npz if path.suffix.lower() == ".npz" else check_file)(path)


@contextmanager
def _watching(tensorboard: Path | None) -> Iterator[Callable[[Any], None]]:
    """Yield the callback that shows progress. Whatever a plug-in prints is kept apart from the results."""
    from fedfair.simulation.display import progress_display

    with redirect_stdout(sys.stderr), progress_display() as display:
        board = fedfair.TensorBoard(tensorboard) if tensorboard else None

        def on_round(event: Any) -> None:
            display(event)
            if board is not None:
                board(event)

        yield on_round
