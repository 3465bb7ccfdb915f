"""The `fedfair` command. Heavy libraries load inside the commands, so that `--help` is instant."""

import atexit
import gc
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Annotated

import typer

from fedfair import __version__
from fedfair.acquisition.command import acquire
from fedfair.cli.browse import list_choices, report
from fedfair.cli.streams import Forgiving
from fedfair.errors import InputError, RunError
from fedfair.prediction.command import predict
from fedfair.reproduction.command import reproduce
from fedfair.sharing.command import share, value
from fedfair.simulation.command import compare, export, run

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run)
app.command()(compare)
app.command()(value)
app.command()(share)
app.command()(predict)
app.command()(export)
app.command()(acquire)
app.command()(reproduce)
app.command()(report)
app.command("list")(list_choices)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fedfair {__version__}")
        raise typer.Exit


@app.callback()
def _fedfair(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Simulate collaborative learning with fair incentives. Start with `fedfair compare`."""


def main() -> None:
    """Exit with 0 when done, 2 on bad input and 1 on a failed run; the last two print one message."""
    # The libraries make a million objects that stay. Walking them, while they load and at the exit, costs a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with redirect_stdout(Forgiving(sys.stdout)) as output, redirect_stderr(Forgiving(sys.stderr)):
        try:
            app(prog_name="fedfair")
        except (InputError, RunError, OSError) as error:
            message = error.strerror if isinstance(error, OSError) and error.strerror and not error.filename else error
            print(f"Error: {message}", *getattr(error, "__notes__", ()), file=sys.stderr)
            sys.exit(2 if isinstance(error, InputError) else 1)
        finally:
            output.flush()
