"""report.html, for a run and for a comparison."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import tomli_w
from matplotlib.axes import Axes

from fedfair.results import plots, tables
from fedfair.results.folders import Comparison, Run
from fedfair.results.page import figure, write_page

Picture = tuple[Callable[[Axes], None], str]
_MOST_LISTED = 1_000


def write_run_report(run: Run) -> None:
    """One run's tables and figures."""
    name = run.row()["strategy"]
    pictures = _shared_pictures({name: [run]})
    for column, label, scale, caption in [
        ("score", "accuracy (%)", 100, "Each client's learning curve."),
        ("value", "value", 1, "Values: what each client's update was worth in each round."),
        ("share", "share", 1, "Rewards: each client's share, where 1 is the most that any gets."),
    ]:
        if run.rounds[column].notna().any():
            pictures.append((partial(plots.over_rounds, run=run, column=column, label=label, scale=scale), caption))
    write_page(
        run.path / "report.html",
        "run.html",
        title=f"{name} on {_data_name(run)}",
        **_overview([run]),
        pictures=_drawn(pictures),
        clients=tables.by_client(run).head(_MOST_LISTED),
        client_count=len(run.clients),
        config=tomli_w.dumps(run.config),
    )


def write_comparison_report(comparison: Comparison) -> None:
    """The comparison's tables, and figures for each partition and kind of client."""
    table, sections = comparison.table, {}
    for (partition, client), group in table.groupby(["partition", "client"], sort=False):
        by_strategy = group.groupby("strategy", sort=False).groups
        cells = {str(name): [comparison.runs[row] for row in rows] for name, rows in by_strategy.items()}
        pictures = _shared_pictures(cells)
        if group["pearson"].notna().any():
            caption = "Fairness against accuracy. A dotted line is a strategy whose fairness is undefined."
            pictures.insert(0, (partial(plots.trade_off, cells=cells), caption))
        sections[f"Partition {partition}, {client} clients"] = _drawn(pictures)
    write_page(
        comparison.path / "report.html",
        "comparison.html",
        title=f"{', '.join(table['strategy'].unique())} on {_data_name(comparison.runs[0])}",
        **_overview(comparison.runs),
        sections=sections,
        folders=list(table["folder"]),
    )


def _overview(runs: Sequence[Run]) -> dict[str, object]:
    return {
        "setting": tables.setting(runs),
        "overall": tables.overall(runs),
        "further": tables.overall(runs, further=True),
        "legend": tables.LEGEND,
        "notes": tables.notes(runs),
    }


def _shared_pictures(cells: Mapping[str, Sequence[Run]]) -> list[Picture]:
    first = next(iter(cells.values()))[0]
    pictures: list[Picture] = [
        (partial(plots.mean_curves, cells=cells), "Learning curves, averaged over clients."),
        (partial(plots.partition, run=first), f"The partition, with seed {first.config['seed']}."),
    ]
    if first.clients["standalone"].notna().any():
        caption = "Standalone against final accuracy. A client above the dashed line gained by joining."
        pictures.insert(0, (partial(plots.against_standalone, cells=cells), caption))
    return pictures


def _drawn(pictures: list[Picture]) -> list[tuple[str, str]]:
    return [(figure(draw), caption) for draw, caption in pictures]


def _data_name(run: Run) -> str:
    return Path(run.config["dataset"]).name
