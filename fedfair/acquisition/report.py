"""An acquisition in words, tables and plots, for the terminal and for report.html."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from fedfair.acquisition.description import stated
from fedfair.data.tables.spelling import counted
from fedfair.reports.page import figure, write_page
from fedfair.reports.terminal import plain_console, print_table

WHOLE_TABLE = "for-whole-table.csv"
_STOPS = {
    "closed": "It stopped because the gap on the training rows is closed.",
    "budget": "It stopped at the end of the budget.",
    "money": "It stopped when the money ran out.",
    "no-row-helps": "It stopped because further rows did not help.",
    "pool-empty": "It stopped because no rows are left to acquire.",
    "covered": "It stopped because every uncovered pattern is filled.",
}
_RATES = {
    "selection rate": "the share of rows for which the model predicts that {outcome}",
    "true-positive rate": "among rows where {outcome}, the share for which the model predicts so",
    "false-positive rate": "among the other rows, the share for which the model predicts that {outcome}",
    "precision": "among rows for which the model predicts that {outcome}, the share where it is right",
}
_MOST_SHOWN = 12
_COLOUR = "#2458b3"


def verdict(summary: Mapping[str, Any]) -> list[str]:
    """What was acquired and what it bought, in a few sentences."""
    count, training = summary["acquired"], summary["training_rows"]
    origin = "from the pool" if summary["pool"] else "by copying training rows"
    limit = f"with a budget of {summary['budget_rows']:,}"
    if summary.get("cost") is not None:
        money = summary["settings"]["money"]
        limit = f"for {summary['cost']:,.2f}" + (f", {limit} rows" if money is None else f" of {money:,.2f}")
    lines = [
        f"{summary['method']} acquires {counted(count, 'row')} {origin}: {count / training:.1%} more than the "
        f"{training:,} in training, {limit}. {_STOPS[summary['stop']]}"
    ]
    before, after, change = summary["before"], summary["after"], summary["change"]
    if before["gap"] is None or after["gap"] is None:
        return [*lines, "The held-out rows cannot measure the gap: a group lacks the rows that it counts."]
    if before["gap_low"] <= 0 <= before["gap_high"]:
        lines.append("The gap before acquiring is within sampling error of zero, so there may be none to close.")
    if count:
        lines.append(
            f"For {summary.get('model', 'logistic regression')}, the gap "
            f"{'is forecast to go' if summary['forecast'] else 'goes'} from {before['gap']:+.3f} to "
            f"{after['gap']:+.3f}, and {_score_name(summary).lower()} changes by "
            f"{100 * change['accuracy_change']:+.1f} points "
            f"({100 * change['accuracy_change_low']:+.1f} to {100 * change['accuracy_change_high']:+.1f})."
        )
        lines += _side_effects(summary)
        if (change["lead_high"] or 0) < 0:
            lines.append("The bias has swung the other way, beyond sampling error. Acquire fewer rows.")
        elif change["narrowed_high"] < 0:
            lines.append("The gap has widened, beyond sampling error.")
        elif change["narrowed_low"] <= 0:
            lines.append("The held-out rows do not show that the gap has narrowed.")
        elif summary["stop"] == "budget" and not after["gap_low"] <= 0 <= after["gap_high"]:
            lines.append("A gap remains. A larger --budget may narrow it further.")
    if (whole := summary["for_whole_table"]) is not None:
        lines.append(
            f"If you will train on all {training + summary['held_out_rows']:,} of your rows, buy the "
            f"{counted(whole, 'row')} in {WHOLE_TABLE} instead: the same method, with nothing held out to measure it."
        )
    return lines


def gap_meaning(summary: Mapping[str, Any]) -> str:
    """Sentences that define the gap, its sign and its intervals."""
    groups, names = (list(dict.fromkeys(row[key] for row in summary["groups"])) for key in ("group", "rate"))
    outcome = stated(summary["label"], summary["favourable"])
    rates = " or the ".join(f"{name} ({_RATES[name].format(outcome=outcome)})" for name in names)
    if len(names) > 1:
        rates += ", whichever differs more"
    sides = "the highest group's minus the lowest group's, among those large enough to measure"
    if (privileged := summary["privileged"]) is not None:
        others = [group for group in groups if group != privileged]
        sides = f"that of {others[0] if len(others) == 1 else 'everyone else'} minus that of {privileged}"
    return (
        f"The {summary['metric']} gap is in the {rates}: {sides}. "
        f"Figures are from {summary['held_out_rows']:,} held-out rows, with 95% bootstrap intervals. "
        f"{summary.get('held_out', '')}"
    )


def all_gaps(summary: Mapping[str, Any]) -> pd.DataFrame:
    """The four gaps, and each group's recall."""
    rows = [(f"{row['metric']} gap", row, "+.3f") for row in summary.get("gaps", [])]
    rows += [(f"recall of {row['group']}", row, ".1%") for row in _recalls(summary)[:_MOST_SHOWN]]
    lines = [(name, _shown(row["before"], style), _shown(row["after"], style)) for name, row, style in rows]
    return pd.DataFrame(lines, columns=["", "Before", "After"])


def _recalls(summary: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [row for row in summary.get("rates", []) if row["rate"] == "true-positive rate"]


def _side_effects(summary: Mapping[str, Any]) -> list[str]:
    wider = [
        f"the {row['metric']} gap, from {row['before']:+.3f} to {row['after']:+.3f}"
        for row in summary.get("gaps", [])
        if row["metric"] != summary["metric"] and (row["narrowed_high"] or 0) < 0
    ]
    measured = [row for row in _recalls(summary) if row["before"] is not None]
    if not wider or not measured:
        return [f"But it widens {'; and '.join(wider)}."] if wider else []
    most = max(measured, key=lambda row: abs(row["after"] - row["before"]))
    recall = f"Recall for {most['group']} goes from {most['before']:.0%} to {most['after']:.0%}."
    return [f"But it widens {'; and '.join(wider)}. {recall}"]


def before_and_after(summary: Mapping[str, Any]) -> pd.DataFrame:
    """The main figures as text."""
    rows = [
        {
            "": "After (forecast)" if when == "after" and summary["forecast"] else when.title(),
            "Gap in decisions": _with_interval(summary[when], "gap", "+.3f"),
            "Gap in probabilities": _shown(summary[when]["soft_gap"], "+.3f"),
            _score_name(summary): _with_interval(summary[when], "accuracy", ".1%"),
        }
        for when in ("before", "after")
    ]
    return pd.DataFrame(rows)


def write_report(summary: Mapping[str, Any], curve: pd.DataFrame, folder: Path) -> None:
    """Write report.html from the summary and the curve. It shows no single row, so it can be passed on."""
    groups = [
        {
            "Group": row["group"],
            "Rate": row["rate"],
            "Held-out rows": f"{row['rows']:,}",
            "Before": _shown(row["before"], ".1%"),
            "After": _shown(row["after"], ".1%"),
        }
        for row in summary.get("rates", summary["groups"])
    ]
    write_page(
        folder / "report.html",
        "acquisition/report.html",
        title=f"Rows to acquire for {summary['data']}",
        summary=summary,
        verdict=verdict(summary),
        meaning=gap_meaning(summary),
        figures=before_and_after(summary),
        gaps=all_gaps(summary),
        groups=pd.DataFrame(groups),
        gap_plot=figure(lambda axes: _plot_gap(axes, curve)),
        accuracy_plot=figure(lambda axes: _plot_accuracy(axes, curve)),
        settings=tomli_w.dumps({key: value for key, value in summary["settings"].items() if value not in (None, [])}),
    )


def _score_name(summary: Mapping[str, Any]) -> str:
    return "Balanced accuracy" if summary.get("balanced") else "Accuracy"


def _shown(value: float | None, style: str) -> str:
    return "undefined" if value is None else format(value, style)


def _with_interval(figures: Mapping[str, Any], name: str, style: str) -> str:
    value, low, high = (_shown(figures[name + end], style) for end in ("", "_low", "_high"))
    return value if figures[name] is None else f"{value} ({low} to {high})"


def _plot_gap(axes: Axes, curve: pd.DataFrame) -> None:
    axes.axhline(0, color="#8a93a5", linewidth=0.8)
    _plot_band(axes, curve, "gap")
    axes.plot(curve["budget"], curve["soft_gap"], "--", color="#c2570c", label="in probabilities")
    axes.set_ylabel("Gap")
    axes.legend()


def _plot_accuracy(axes: Axes, curve: pd.DataFrame) -> None:
    _plot_band(axes, curve, "accuracy")
    axes.set_ylabel("Accuracy")
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _plot_band(axes: Axes, curve: pd.DataFrame, name: str) -> None:
    axes.fill_between(curve["budget"], curve[f"{name}_low"], curve[f"{name}_high"], color=_COLOUR, alpha=0.15, lw=0)
    axes.plot(curve["budget"], curve[name], "o-", color=_COLOUR, markersize=3, label="in decisions")
    axes.set_xlabel("Budget, as a share of the training rows")
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def print_summary(summary: Mapping[str, Any], folder: Path) -> None:
    """Print what to acquire, and what it buys."""
    console = plain_console()
    console.print(" ".join(verdict(summary)))
    print_table(before_and_after(summary))
    if len(gaps := all_gaps(summary)):
        print_table(gaps)
    console.print(gap_meaning(summary), style="dim", end="\n\n")
    for sentence in summary["description"]:
        console.print(f"Collect {sentence}")
    console.print("", *summary["notes"], style="dim", sep="\n")
    for caution in summary["cautions"]:
        console.print(f"Check: {caution}", style="yellow")
    console.print(f"Rows: {folder / 'acquired.csv'}\nReport: {folder / 'report.html'}", soft_wrap=True)
