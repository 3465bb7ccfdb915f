"""report.html, for a run and for a comparison: the decision, then each member's answers, then the evidence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import tomli_w
from matplotlib.axes import Axes

from fedfair.metrics.verdicts import Groups, Trials, featured, group_trials
from fedfair.plugins import short_name
from fedfair.reports import plots, tables
from fedfair.reports.cards import Card, cards
from fedfair.reports.decision import MOST_DRAWN, Advice, advice, gains_by_member
from fedfair.reports.findings import conclusion, findings
from fedfair.reports.page import figure, write_page
from fedfair.storage.runs import RunRecord

Picture = tuple[Callable[[Axes], None], str]
_MOST_LISTED = 1_000


@dataclass(frozen=True)
class Section:
    """The part of a report on one partition, with one kind of client."""

    heading: str
    conclusion: list[str]
    advice: list[Advice]
    gains: str
    """The source of the picture beside them, if there is one."""
    folder: str
    """That of the run whose models they name."""
    findings: list[str]
    strategy: str
    """The strategy that the cards are about."""
    step: str
    cards: list[Card]
    members: int
    pictures: list[tuple[str, str]]
    """Each figure's source and caption."""


def write_run_report(run: RunRecord) -> None:
    """One run's report."""
    [strategies] = (groups := group_trials([run])).values()
    unit, pictures = strategies[0].unit, _shared_pictures(strategies)
    for column, label, scale, caption in [
        ("score", unit.axis, unit.level_scale, "Each client's learning curve."),
        ("value", "value", 1, "Values: what each client was worth in each round."),
        ("share", "share", 1, "Rewards: each client's share, where 1 is the most that any gets."),
    ]:
        if run.rounds[column].notna().any() and run.rounds["round"].max() > 1:
            pictures.append((partial(plots.over_rounds, run=run, column=column, label=label, scale=scale), caption))
    if "p_value" in run.rounds and run.rounds["p_value"].notna().any():
        pictures.append((partial(plots.p_values, run=run), "The stopping test: valuation ends once it is above α."))
    write_page(
        run.path / "report.html",
        "run.html",
        **_overview([run], groups),
        sections=[_section("", strategies, pictures)],
        clients=tables.by_client(run).head(_MOST_LISTED),
        client_count=len(run.clients),
        config=tomli_w.dumps(run.config),
    )


def write_comparison_report(folder: Path, runs: Sequence[RunRecord], failed: Mapping[str, str]) -> None:
    """A comparison's report, with a section for each partition and kind of client."""
    sections, groups = [], group_trials(runs)
    for heading, strategies in tables.headed(groups).items():
        pictures = _shared_pictures(strategies)
        if any(trials.figures["pearson"].notna().any() for trials in strategies):
            marks = "A red cross, or a red band, marks a strategy that leaves some member clearly worse off than alone."
            pictures[:0] = [
                (
                    partial(plots.fairness_against_score, strategies=strategies),
                    f"Fairness against {strategies[0].unit.name}. {marks} A dotted line has no fairness to show, "
                    "as its members all end alike.",
                ),
                (
                    partial(plots.fairness_against_spread, strategies=strategies),
                    "Fairness against equality: further left, members end more alike. Marks are as before. "
                    "A grey line joins a strategy's variants. One marked † in the table is drawn by its online scores.",
                ),
            ]
        sections.append(_section(heading, strategies, pictures))
    write_page(
        folder / "report.html",
        "comparison.html",
        **_overview(runs, groups),
        sections=sections,
        failed=[f"{name} is missing. {reason}" for name, reason in failed.items()],
        differences=tables.differences(runs),
        folders=[run.path.name for run in runs],
    )


def _section(heading: str, strategies: Sequence[Trials], pictures: list[Picture]) -> Section:
    best = featured(strategies)
    drawn = [(figure(draw), caption) for draw, caption in pictures]
    rows = advice(best)
    return Section(
        heading=heading,
        conclusion=conclusion(strategies),
        advice=rows,
        gains=figure(partial(gains_by_member, strategies=strategies)) if rows else "",
        folder=best.runs[0].path.name,
        findings=findings(strategies),
        strategy=best.name,
        step=best.unit.step,
        cards=list(cards(strategies)),
        members=len(best.members),
        pictures=drawn,
    )


def _overview(runs: Sequence[RunRecord], groups: Groups) -> dict[str, object]:
    members = max(len(run.clients) for run in runs)
    question = "Is joining worth it?" if runs[0].clients["standalone"].notna().any() else "How well do they learn?"
    return {
        "title": f"{question} {members:,} member{'s' * (members > 1)}, {tables.data_name(runs)}",
        "explanations": {
            short_name(run.config["strategy"]): words for run in runs if (words := run.summary.get("explanation"))
        },
        "most_drawn": MOST_DRAWN,
        "sites": runs[0].summary["sites"],
        "deployed": runs[0].summary["deployed"],
        "setting": tables.setting(runs),
        "overall": tables.overall(runs, groups),
        "further": tables.overall(runs, groups, further=True),
        "legend": tables.legend(runs),
        "notes": tables.notes(runs),
        "disclosures": {
            run.row()["strategy"]: lines
            for run in runs
            if (lines := run.summary.get("disclosure")) and not run.summary["yardstick"]
        },
        "cautions": tables.notes(runs, "cautions"),
    }


def _shared_pictures(strategies: Sequence[Trials]) -> list[Picture]:
    first = strategies[0].runs[0]
    pictures: list[Picture] = [
        (partial(plots.mean_curves, strategies=strategies), "Learning curves, averaged over clients."),
        (partial(plots.partition, run=first), f"The partition, with seed {first.config['seed']}."),
    ]
    if first.clients["standalone"].notna().any():
        side = "above" if strategies[0].unit.level_scale > 0 else "below"
        caption = f"Alone against joined. A client {side} the dashed line gained by joining."
        pictures.insert(0, (partial(plots.against_standalone, strategies=strategies), caption))
    return pictures
