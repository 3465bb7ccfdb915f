"""What `share` found, for the terminal and for report.html."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from fedfair.reports.page import figure, write_page
from fedfair.reports.plots import short_label
from fedfair.reports.tables import UNDEFINED
from fedfair.reports.terminal import plain_console, print_table

_CONDITIONS = {
    "rational": "nobody gets less than alone",
    "stable": "nobody would get more with only those who are worth no more",
    "fair": "whoever is worth more gets at least as much",
    "feasible": "nobody gets more than everyone's rows are worth",
    "efficient": "somebody gets all of that",
}
_MOST_DRAWN = 30


def findings(summary: Mapping[str, Any]) -> list[str]:
    """The kind's own, and then which conditions hold."""
    sentences, conditions = list(summary["findings"]), summary.get("conditions", {})
    for opening, holds in (("It holds that", True), ("It does not hold that", False)):
        if words := [text for name, text in _CONDITIONS.items() if conditions.get(name) is holds]:
            sentences.append(f"{opening} {'; '.join(words)}.")
    if "rho" in summary:
        sentences.append(f"Rewards follow values to the power ρ = {summary['rho']:.3g}.")
    return sentences


def write_report(summary: Mapping[str, Any], clients: pd.DataFrame, folder: Path) -> None:
    write_page(
        folder / "report.html",
        "sharing/rewards.html",
        title=f"Sharing: {summary['shared']}",
        summary=summary,
        findings=findings(summary),
        parties=_as_text(clients),
        plot=figure(partial(_plot, clients=clients.nlargest(_MOST_DRAWN, "value")[::-1])),
    )


def print_rewards(summary: Mapping[str, Any], clients: pd.DataFrame, folder: Path) -> None:
    console = plain_console()
    for caution in summary["cautions"]:
        console.print(f"Check: {caution}", style="yellow")
    console.print(" ".join(findings(summary)))
    print_table(_as_text(clients))
    console.print(f"Rewards: {folder / 'rewards'}\nReport: {folder / 'report.html'}", soft_wrap=True)


def _as_text(clients: pd.DataFrame) -> pd.DataFrame:
    def shown(name: str, value: float) -> str:
        style = ",.2f" if name == "pay" else ",.0f" if abs(value) >= 1_000 else "z.3g"
        return UNDEFINED if pd.isna(value) else format(round(value, 9), style)

    cells = {
        str(name).replace("_", " "): own.map(partial(shown, str(name))) for name, own in clients.iloc[:, 1:].items()
    }
    return pd.DataFrame({"party": clients["client"], **cells})


def _plot(axes: Axes, clients: pd.DataFrame) -> None:
    places = range(len(clients))
    axes.hlines(places, clients["alone"], clients["reward"], color="#b9c0cf")
    axes.plot(clients["alone"], places, "o", color="#7a8294", label="alone")
    axes.plot(clients["reward"], places, "D", color="#2458b3", label="reward")
    axes.set_yticks(places, list(map(short_label, clients["client"])))
    axes.set_xlabel("worth")
    axes.legend()
