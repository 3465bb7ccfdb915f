"""Each member's page of the report: the questions of someone who must decide whether to join, answered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any

import pandas as pd

from fedfair.metrics.units import Unit
from fedfair.metrics.verdicts import BETTER, VALUATIONS, WORSE, Trials
from fedfair.reports.findings import featured, member_name, unit_of
from fedfair.reports.tables import UNDEFINED

MOST_CARDS = 500
_STEADY = 0.1
"""A rank holds if it moves by no more than this share of the members."""
MemberRow = dict[Any, Any]


@dataclass(frozen=True)
class Answer:
    question: str
    text: str
    table: pd.DataFrame | None = None


@dataclass(frozen=True)
class Card:
    name: str
    verdict: str
    change: str
    answers: list[Answer]


def cards(cells: Sequence[Trials]) -> Iterator[Card]:
    """A card for each member, under the featured strategy. There are none without a standalone baseline."""
    cell = featured(cells)
    if "gain_verdict" not in cell.members:
        return
    unit = unit_of(cell)
    members = {each.name: each.members[:MOST_CARDS].to_dict("records") for each in cells}
    for index, member in enumerate(members[cell.name]):
        answers = [
            Answer("Am I better off than alone?", _gain(unit, member, "gain", "score", "the shared held-out data")),
            *_own_data(cell, member),
            *_contribution(cell, index, member),
            *_groups(cell, index, member),
            _leaving(cell, index),
        ]
        if len(cells) > 1:
            table = pd.DataFrame([_offer(unit, name, rows[index]) for name, rows in members.items()])
            answers.append(Answer("What would each strategy give me?", f"Gains are in {unit.step}.", table))
        yield Card(member_name(member["client"]), member["gain_verdict"], _change(unit, member, "gain"), answers)


def _change(unit: Unit, member: MemberRow, gain: str) -> str:
    if isnan(member.get(gain, float("nan"))):
        return UNDEFINED
    margin = member[f"{gain}_margin"]
    return unit.change(member[gain]) + ("" if isnan(margin) else f" ±{unit.change(margin).lstrip('+')}")


def _gain(unit: Unit, member: MemberRow, gain: str, score: str, where: str) -> str:
    opening = {BETTER: "Yes.", WORSE: "No, worse."}.get(member[f"{gain}_verdict"], "Too close to call.")
    if abs(member[gain]) <= member[f"{gain}_margin"] and member[f"{gain}_verdict"] in (BETTER, WORSE):
        opening = f"{opening[:-1]}, in every seed, though by differing amounts."
    return (
        f"{opening} On {where}, your {unit.name} goes from {unit.level(member[score] - member[gain])} alone to "
        f"{unit.level(member[score])}: a gain of {_change(unit, member, gain)} {unit.step}."
    )


def _own_data(cell: Trials, member: MemberRow) -> Iterator[Answer]:
    question, sites = "And on my own data?", cell.runs[0].summary["sites"]
    if not isnan(rows := member.get("own_rows", float("nan"))):
        where = f"your own {rows:,.0f} held-out rows" if sites else "held-out data in your own mix of classes"
        yield Answer(question, _gain(unit_of(cell), member, "own_gain", "own_score", where))
    elif sites:
        yield Answer(question, "Unknown: you have too few rows for any to be held out.")


def _contribution(cell: Trials, index: int, member: MemberRow) -> Iterator[Answer]:
    count, ranks = len(cell.members), cell.ranks
    text = f"{member['size']:,.0f} examples, {member['size'] / cell.members['size'].sum():.1%} of all."
    if ranks.columns.empty:
        yield Answer("What did I contribute?", f"{text} No valuation tells the members apart.")
        return
    own, main = ranks.iloc[index].dropna(), ranks.columns[0]
    yield Answer(
        "What did I contribute?",
        f"{text} By {VALUATIONS[main]} you are worth {member[main]:.3g}, which ranks {own.get(main)} of {count:,}.",
    )
    if len(cell.runs) > 1:
        seeds = cell.ranks_by_seed.iloc[index]
        across_seeds = f"Over {len(cell.runs)} seeds {_range(seeds, count)}."
    else:
        across_seeds = "One seed cannot show whether it holds over seeds: compare with --seeds 3 or more."
    others = ", ".join(f"{rank} by {VALUATIONS[str(key)]}" for key, rank in own.items())
    across_valuations = f" Over valuations {_range(own, count)} ({others})." if len(own) > 1 else ""
    yield Answer("Does that rank hold?", across_seeds + across_valuations)


def _range(ranks: pd.Series, count: int) -> str:
    best, worst = ranks.min(), ranks.max()
    if best == worst:
        return f"it holds at {best:.0f}"
    verb = "it nearly holds, moving" if worst - best <= _STEADY * count else "it does not hold: it moves"
    return f"{verb} between {best:.0f} and {worst:.0f}"


def _groups(cell: Trials, index: int, member: MemberRow) -> Iterator[Answer]:
    if cell.groups.empty:
        return
    rows, unit = cell.groups[cell.groups["client_id"] == index], unit_of(cell)
    table = pd.DataFrame({"group": rows["group"], "rows": rows["rows"].map("{:,.0f}".format)})
    for title, column in (("accuracy", "score"), (f"predicted “{cell.runs[0].summary['favourable']}”", "rate")):
        pairs = zip(rows[f"standalone_{column}"], rows[column], strict=True)
        table[title] = [f"{unit.level(before)} → {unit.level(after)}" for before, after in pairs]
    text = ""
    if not isnan(member["gap"] + member["standalone_gap"]):
        text = (
            f"On the shared held-out data, your model's {cell.runs[0].config['metric']} gap goes from "
            f"{unit.change(member['standalone_gap'])} points alone to {unit.change(member['gap'])}; 0 is even. "
        )
    where = "your own" if cell.runs[0].summary["sites"] else "the shared"
    if len(table):
        text += f"Below is each group on {where} held-out rows, alone → joined. Few rows give rough figures."
    yield Answer("How do my groups fare?", text or "You have no held-out rows.", table if len(table) else None)


def _leaving(cell: Trials, index: int) -> Answer:
    question, unit = "What happens to the others if I leave?", unit_of(cell)
    rows = cell.leaving[cell.leaving["leaver_id"] == index] if len(cell.leaving) else cell.leaving
    if rows.empty:
        return Answer(question, "Not simulated. To find out, add --leave with your name, or --leave all.")
    hardest = rows.sort_values("change").iloc[0]
    counts = rows["verdict"].value_counts()
    text = (
        f"Their mean gain changes by {unit.change(rows['change'].mean())} {unit.step}. Of the {len(rows):,} others, "
        f"{counts.get(WORSE, 0):,} would be clearly worse off without you, and {counts.get(BETTER, 0):,} better off."
    )
    if hardest["verdict"] == WORSE:
        name = member_name(cell.members["client"].iloc[hardest["client_id"]])
        change = _change(unit, {"change": hardest["change"], "change_margin": hardest["margin"]}, "change")
        text += f" Hardest hit is {name}, at {change}."
    return Answer(question, text)


def _offer(unit: Unit, strategy: str, member: MemberRow) -> dict[str, str]:
    return {
        "strategy": strategy,
        "verdict": member["gain_verdict"],
        unit.name: unit.level(member["score"]),
        "gain": _change(unit, member, "gain"),
        "on own data": _change(unit, member, "own_gain"),
    }
