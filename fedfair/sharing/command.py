"""`fedfair value` and `fedfair share`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

import fedfair
from fedfair.config.flags import Assignments, Json, Out, with_flags
from fedfair.config.run import RunConfig
from fedfair.sharing.settings import ShareSettings, ValueSettings
from fedfair.simulation.command import Config, Resume, refuse_early


class _Flags(ValueSettings, RunConfig):
    pass


@with_flags(
    _Flags,
    {
        "Valuation": "method solution coalitions pay features",
        "Data": "dataset data_dir partition clients examples mix seed",
        "Tables": "label task favourable sensitive privileged split test names drop keep rename",
        "Training": "model rounds epochs batch_size lr score",
        "Privacy": "epsilon delta",
        "Machine": "runtime workers device",
    },
)
def value(
    config: Config = None,
    out: Out = None,
    resume: Resume = False,
    json: Json = False,
    assignments: Assignments = None,
    **settings: Any,
) -> None:
    """Find what each member's rows contribute, and how to split a payment."""
    from fedfair.simulation.display import progress_bar

    refuse_early(config, settings := settings | {"set": assignments})
    with redirect_stdout(sys.stderr), progress_bar() as advance:
        announced: list[str] = []

        def on_progress(event: Any) -> None:
            from fedfair.sharing.report import duration

            if event.method == "retrain" and not announced:
                left = duration(event.estimate * (1 - event.done / event.total))
                announced.append(f"Retraining for {event.total - event.done:,} coalitions will take about {left}.")
                print(*announced)
            advance(f"{event.method}: {event.done:,}/{event.total:,} coalitions", event.done, event.total, False)

        result = fedfair.value(config, out=out, resume=resume, on_progress=on_progress, **settings)
    result.show(as_json=json)


@with_flags(
    ShareSettings,
    {
        "Sharing": "promise rho game epsilon delta bounds treatment treated candidates rounds targets weights pay seed",
        "Tables": "label favourable names drop rename",
    },
)
def share(
    kind: Annotated[str, typer.Argument(help="estimate, effect, synthetic, experiments or models.")],
    data: Annotated[str, typer.Argument(help="A folder with one table a party, or example.")],
    out: Out = None,
    json: Json = False,
    assignments: Assignments = None,
    **settings: Any,
) -> None:
    """Share a regression, a treatment's effect, synthetic rows or experiments fairly; or price vendors' models."""
    fedfair.share(kind, data, out=out, set=assignments, **settings).show(as_json=json)
