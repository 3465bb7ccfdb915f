"""Each member's page of the report: the questions of someone who must decide whether to join, answered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

import pandas as pd

from fedfair.metrics.intervals import Z, possible_range, with_interval
from fedfair.metrics.units import Unit
from fedfair.metrics.verdicts import (
    BETTER,
    NO_VERDICT,
    OWN,
    SHARED,
    UNCLEAR,
    VALUATIONS,
    WORSE,
    Trials,
    featured,
    gain_interval,
)
from fedfair.reports.findings import member_name
from fedfair.reports.tables import UNDEFINED

MOST_CARDS = 500
_STEADY = 0.1
"""A rank holds if it moves by no more than this share of the members."""
_OPENINGS = {
    BETTER: "Yes.",
    WORSE: "No, worse.",
    UNCLEAR: "Too close to call.",
    NO_VERDICT: "No verdict: the model is no better than chance.",
}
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


def cards(strategies: Sequence[Trials]) -> Iterator[Card]:
    """A card for each member, under the featured strategy. There are none without a standalone baseline."""
    trials = featured(strategies)
    if "gain_verdict" not in trials.members:
        return
    unit = trials.unit
    members = {each.name: each.members[:MOST_CARDS].to_dict("records") for each in strategies}
    for index, member in enumerate(members[trials.name]):
        answers = [
            Answer(
                "Am I better off than alone, on everyone's data?",
                _gain(unit, member, "gain", "score", "the shared held-out data"),
            ),
            *_own_data(trials, member),
            *_contribution(trials, index, member),
            *_groups(trials, index, member),
            _leaving(trials, index),
        ]
        if len(strategies) > 1:
            table = pd.DataFrame([_offer(unit, name, rows[index]) for name, rows in members.items()])
            answers.append(Answer("What would each strategy give me?", f"Gains are in {unit.step}.", table))
        change = change_of(unit, member, SHARED)
        if OWN in trials.judged_on and (own := change_of(unit, member, OWN)) != UNDEFINED:
            change = f"{own} on own rows, {change} on everyone's"
        yield Card(member_name(member["client"]), member["verdict"], change, answers)


def change_of(unit: Unit, member: MemberRow, gain: str) -> str:
    """A member's gain with its interval."""
    if isnan(member.get(gain, float("nan"))):
        return UNDEFINED
    return with_interval(*gain_interval(unit, member, gain), unit.change)


def _gain(unit: Unit, member: MemberRow, gain: str, score: str, where: str) -> str:
    opening = _OPENINGS[member[f"{gain}_verdict"]]
    if abs(member[gain]) <= member[f"{gain}_margin"] and member[f"{gain}_verdict"] in (BETTER, WORSE):
        opening = f"{opening[:-1]}, in every seed, though by differing amounts."
    return (
        f"{opening} On {where}, your {unit.name} goes from {unit.level(member[score] - member[gain])} alone to "
        f"{unit.level(member[score])}: a change of {change_of(unit, member, gain)} {unit.step}."
    )


def _own_data(trials: Trials, member: MemberRow) -> Iterator[Answer]:
    question, sites = "And on my own data?", trials.runs[0].summary["sites"]
    if not isnan(rows := member.get("own_rows", float("nan"))):
        where = f"your own {rows:,.0f} held-out rows" if sites else "held-out data in your own mix of classes"
        yield Answer(question, _gain(trials.unit, member, "own_gain", "own_score", where))
    elif sites:
        yield Answer(question, "Unknown: you have too few held-out rows for a figure that gives nobody away.")


def _contribution(trials: Trials, index: int, member: MemberRow) -> Iterator[Answer]:
    count, ranks = len(trials.members), trials.ranks
    text = f"{member['size']:,.0f} examples, {member['size'] / trials.members['size'].sum():.1%} of all."
    if ranks.columns.empty:
        yield Answer("What did I contribute?", f"{text} No valuation tells the members apart.")
        return
    own, main = ranks.iloc[index].dropna(), ranks.columns[0]
    worth = f"By {VALUATIONS[main]}, you"
    if main == "contribution":
        unit, possible = trials.unit, possible_range("gain", trials.runs[0].summary["metric"])
        added = with_interval(member[main], Z * member["contribution_error"], possible, unit.change)
        worth = (
            f"They add {added} {unit.step} to the {unit.name}, {member['contribution_share']:.1%} of what all add. You"
        )
    yield Answer("What did I contribute?", f"{text} {worth} rank {own.get(main)} of {count:,}.")
    if len(trials.runs) > 1:
        seeds = trials.ranks_by_seed.iloc[index]
        across_seeds = f"Over {len(trials.runs)} seeds {_range(seeds, count)}."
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


def _groups(trials: Trials, index: int, member: MemberRow) -> Iterator[Answer]:
    if trials.groups.empty:
        return
    rows, unit = trials.groups[trials.groups["client_id"] == index], trials.unit
    table = pd.DataFrame({"group": rows["group"], "rows": rows["rows"].map("{:,.0f}".format)})
    for title, column in (("accuracy", "score"), (f"predicted “{trials.runs[0].summary['favourable']}”", "rate")):
        pairs = zip(rows[f"standalone_{column}"], rows[column], strict=True)
        table[title] = [f"{unit.level(before)} → {unit.level(after)}" for before, after in pairs]
    text = ""
    if not isnan(member["gap"] + member["standalone_gap"]):
        gap = with_interval(member["gap"], Z * member.get("gap_error", nan), possible_range("gap"), unit.change)
        text = (
            f"On the shared held-out data, your model's {trials.runs[0].config['metric']} gap goes from "
            f"{unit.change(member['standalone_gap'])} points alone to {gap}; 0 is even. "
        )
    where = "your own" if trials.runs[0].summary["sites"] else "the shared"
    if len(table):
        text += f"Below is each group on {where} held-out rows, alone → joined. "
        text += "Few rows give rough figures, and the smallest groups are left out."
    yield Answer(
        "How do my groups fare?",
        text or "Your groups have too few held-out rows to show.",
        table if len(table) else None,
    )


def _leaving(trials: Trials, index: int) -> Answer:
    question, unit = "What happens to the others if I leave?", trials.unit
    rows = trials.leaving[trials.leaving["leaver_id"] == index] if len(trials.leaving) else trials.leaving
    if rows.empty:
        return Answer(question, "Not simulated. To find out, add --leave with your name, or --leave all.")
    hardest = rows.sort_values("change").iloc[0]
    counts = rows["verdict"].value_counts()
    text = (
        f"Their mean gain changes by {unit.change(rows['change'].mean())} {unit.step}. Of the {len(rows):,} others, "
        f"{counts.get(WORSE, 0):,} would be clearly worse off without you, and {counts.get(BETTER, 0):,} better off."
    )
    if hardest["verdict"] == WORSE:
        name = member_name(trials.members["client"].iloc[hardest["client_id"]])
        change = with_interval(
            hardest["change"], hardest["margin"], possible_range("gain", trials.runs[0].summary["metric"]), unit.change
        )
        text += f" Hardest hit is {name}, at {change}."
    return Answer(question, text)


def _offer(unit: Unit, strategy: str, member: MemberRow) -> dict[str, str]:
    return {
        "strategy": strategy,
        "verdict": member["verdict"],
        unit.name: unit.level(member["score"]),
        "gain": change_of(unit, member, "gain"),
        "on own data": change_of(unit, member, "own_gain"),
    }
