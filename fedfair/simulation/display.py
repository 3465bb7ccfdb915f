"""The live display: a bar in a terminal, and a line for each finished run in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import fmean
from time import monotonic
from typing import TYPE_CHECKING

import typer
from rich import progress as bars
from rich.console import Console

from fedfair.metrics.units import unit_of
from fedfair.plugins import short_name

if TYPE_CHECKING:
    from fedfair.simulation.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int, bool], None]]:
    """Yield a function of (text, done, total, is a milestone). A log gets the milestones, and a line a minute."""
    console = Console(stderr=True)
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
    )
    task = display.add_task("")
    logged = monotonic()

    def advance(text: str, done: int, total: int, is_milestone: bool) -> None:
        nonlocal logged
        if console.is_terminal:
            display.start()  # not sooner, as a download draws a bar of its own
            display.update(task, description=text, completed=done, total=total)
        elif is_milestone or monotonic() > logged + 60:
            console.out(f"[{done / total:4.0%}] {text}", highlight=False)
            logged = monotonic()

    try:
        yield advance
    except KeyboardInterrupt as interrupt:
        console.out("\nStopped.", *getattr(interrupt, "__notes__", ()), highlight=False)
        raise typer.Exit(130) from None
    finally:
        if console.is_terminal:
            display.stop()


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    """Yield the callback that keeps the display current. It is drawn on standard error."""
    score = ""

    def on_round(event: Progress) -> None:
        nonlocal score
        config, unit = event.config, unit_of(event.metric)
        if config.folds > 1 or event.without is not None:  # the stored scores are on other rows
            score = ""
        elif event.final_scores is not None:
            score = f", {unit.name} {unit.level(fmean(event.final_scores))}"
        elif event.scores is not None or event.round == 1:
            score = "" if event.scores is None else f", {unit.name} about {unit.level(fmean(event.scores))}"
        rule = f"{short_name(config.strategy)} {config.variant}".strip()
        if config.against_honesty and not config.mix and config.identities == 1:
            rule += " with everyone honest"
        name = f"{rule}, {short_name(config.partition)}, seed {config.seed}"
        name += f", {config.condition}" if config.condition else ""
        if event.without is not None:
            name += f", without {event.without}"
        text = f"{name}: round {event.round}/{config.rounds}{score}"
        is_last = event.round == config.rounds and event.fold == config.folds - 1
        advance(text, event.rounds_done, event.rounds_total, is_last)

    with progress_bar() as advance:
        yield on_round
