"""A valuation in words, tables and plots, for the terminal and for report.html."""

from collections.abc import Mapping
from functools import partial
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import tomli_w
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fedfair.data.tables.spelling import counted, listing
from fedfair.metrics.intervals import Z, possible_range, with_interval
from fedfair.metrics.units import unit_of
from fedfair.plugins import short_name
from fedfair.reports.findings import member_name
from fedfair.reports.page import figure, write_page
from fedfair.reports.plots import short_label
from fedfair.reports.terminal import plain_console, print_table

if TYPE_CHECKING:
    from fedfair.sharing.result import Contributions

_MOST_SHOWN = 30
_NOTABLE_FALL = 0.05
_SOLUTIONS = {
    "shapley": "A Shapley value is what a member adds to the score, averaged over every order of joining.",
    "banzhaf": "A Banzhaf value is what a member adds to the score, averaged over every group that it could join.",
    "least-core": "The least core divides the score so that no group of members has much reason to break away.",
    "leave-one-out": "A leave-one-out value is what everyone loses without the member: 0 if it can be replaced.",
}
_SPLITTING = "A member that poses as two gets more in total, so check that the members are independent before you pay."


def method(result: Contributions) -> str:
    """How the values were found."""
    summary, config, unit = result.summary, result.config, unit_of(result.summary["metric"])
    model = short_name(config["model"])
    how = f"By retraining: the model {model} was trained from scratch"
    if summary["method"] == "summary":
        features = short_name(config["features"]) or "fixed features"
        how = f"By summaries: a linear model on {features}, standing in for {model}, was fitted"
    text = (
        f"{how} for {'all' if summary['exact'] else 'a sample of'} {summary['coalitions']:,} "
        f"{'necessary ' if summary['solution'] == 'leave-one-out' else ''}groups of members, and scored on "
        f"{summary['held_out_rows']:,} validation rows"
    )
    text += f", in {config['folds']} folds." if config["folds"] > 1 else "."
    text += f" {summary['held_out'].replace('test rows', 'held-out rows')}"
    if summary["method"] == "summary" and summary["estimate"]:
        text += f" Retraining would take about {duration(summary['estimate'])}: ask for it with --method retrain."
    return (
        f"{text} Together they take {unit.name} from {unit.level(summary['chance'])} to {unit.level(summary['score'])}."
    )


def duration(seconds: float) -> str:
    """A rough length of time."""
    count, name = next(
        ((seconds / size, name) for size, name in ((3600, "hour"), (60, "minute")) if seconds > 2 * size),
        (seconds, "second"),
    )
    return counted(max(1, round(count)), name)


def table(result: Contributions) -> pd.DataFrame:
    """One row a member, the most valued first."""
    unit, possible = unit_of(result.summary["metric"]), possible_range("gain", result.summary["metric"])
    lines = []
    for member in _ranked(result).to_dict("records"):
        line = {
            "member": str(member["client"]),
            "rows": f"{member['size']:,}",
            f"value ({unit.step})": with_interval(member["value"], Z * member["error"], possible, unit.change),
            "share": _with_ends(member, "share", ".1%"),
        }
        lines.append(line if result.summary["pay"] is None else line | {"pay": _with_ends(member, "pay", ",.2f")})
    return pd.DataFrame(lines)


def harms(result: Contributions) -> list[str]:
    """A sentence on the members without whom the pool's model is clearly better, if there are any."""
    unit, clients = unit_of(result.summary["metric"]), result.clients
    harmful = clients[clients["loss"] < -Z * clients["loss_error"]].sort_values("loss")
    names = [
        f"{member_name(c)} ({unit.change(-loss)} {unit.step})"
        for c, loss in zip(harmful["client"], harmful["loss"], strict=True)
    ]
    return (
        [f"The pool's model is clearly better without {listing(names)}. Nobody is charged for that."] if names else []
    )


def print_values(result: Contributions) -> None:
    """Print the method, the table and what to be careful of."""
    console = plain_console()
    console.print(method(result))
    print_table(table(result).head(_MOST_SHOWN))
    more = f" clients.csv has all {len(result.clients)} members." if len(result.clients) > _MOST_SHOWN else ""
    console.print(f"{_SOLUTIONS[result.summary['solution']]} Intervals are 95%.{more}", style="dim")
    for sentence in _findings(result):
        console.print(sentence)
    for caution in result.summary["cautions"]:
        console.print(f"Check: {caution}", style="yellow")
    console.print(f"\nReport: {result.path / 'report.html'}", soft_wrap=True)


def write_report(result: Contributions) -> None:
    """Write report.html."""
    summary = result.summary
    write_page(
        result.path / "report.html",
        "sharing/report.html",
        title=f"What each member contributes to {Path(short_name(result.config['dataset'])).name}",
        summary=summary,
        findings=[method(result), *_findings(result)],
        meaning=_SOLUTIONS[summary["solution"]],
        values=table(result),
        members=[
            (member_name(member["client"]), _account(result, member)) for member in _ranked(result).to_dict("records")
        ],
        shares_plot=figure(partial(_plot_shares, clients=_ranked(result).head(_MOST_SHOWN))),
        removals_plot=figure(partial(_plot_removals, result=result)),
        config=tomli_w.dumps(result.config),
    )


def _ranked(result: Contributions) -> pd.DataFrame:
    return result.clients.sort_values("value", ascending=False, kind="stable").reset_index(names="id")


def _findings(result: Contributions) -> list[str]:
    return harms(result) if result.summary["pay"] is None else [*harms(result), _SPLITTING]


def _with_ends(member: Mapping[Any, Any], name: str, style: str) -> str:
    if isnan(member[f"{name}_low"]):
        return format(member[name], style)
    return f"{member[name]:{style}} ({member[f'{name}_low']:{style}} to {member[f'{name}_high']:{style}})"


def _account(result: Contributions, member: Mapping[Any, Any]) -> str:
    """One member's share, what it alone brings, and whether it harms the pool."""
    unit = unit_of(result.summary["metric"])
    rows = member["size"] / result.clients["size"].sum()
    text = f"It has {rows:.1%} of the rows, and {member['share']:.1%} of the credit"
    text += "." if isnan(member["pay"]) else f": {member['pay']:,.2f}."
    slices = result.slices[result.slices["client_id"] == member["id"]]
    falls = slices["score"] - slices["without"]
    # A fall must rest on enough rows that luck is no explanation: 3 standard errors of a count.
    lost = slices[(falls > _NOTABLE_FALL) & (falls * slices["rows"] > 3**2)].sort_values("without")
    if len(lost):
        kinds = [
            f"{row['kind']} {row['name']} ({unit.level(row['score'])} to {unit.level(row['without'])})"
            for row in lost.to_dict("records")
        ]
        text += f" It brings what the others lack: without it, the score falls on {listing(kinds)}."
    elif len(slices):
        text += " No class or group depends on it alone."
    change = f"{unit.change(abs(member['loss'])).lstrip('+')} {unit.step}"
    if abs(member["loss"]) <= Z * member["loss_error"]:
        return f"{text} If it alone left, the pool's score would not clearly change."
    if member["loss"] < 0:
        return f"{text} It harms the pool: without it, the score would be better by {change}."
    return f"{text} If it alone left, the pool's score would be worse by {change}."


def _plot_shares(axes: Axes, clients: pd.DataFrame) -> None:
    places, shares = -np.arange(len(clients)), clients["share"]
    errors = np.nan_to_num([shares - clients["share_low"], clients["share_high"] - shares])
    axes.barh(places, shares, xerr=errors, color="#2458b3", ecolor="#1d2330")
    axes.set_yticks(places, list(map(short_label, clients["client"])), fontsize=10 if len(clients) < 15 else 6)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("share")


def _plot_removals(axes: Axes, result: Contributions) -> None:
    unit, removals = unit_of(result.summary["metric"]), result.removals
    for column, style in (("most_valued_first", "o-"), ("least_valued_first", "s--")):
        axes.plot(removals["left"], removals[column] * unit.level_scale, style, label=column.replace("_", " "))
    axes.set(xlabel="members who have left", ylabel=unit.axis)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
