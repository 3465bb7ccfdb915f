"""What a run or a comparison found, in plain sentences."""

from collections.abc import Sequence
from math import isnan

import pandas as pd

from fedfair.metrics.units import UNITS, Unit
from fedfair.metrics.verdicts import BETTER, UNCLEAR, WORSE, Trials

_NOT_AN_OFFER = ("standalone", "central")
"""Yardsticks: in one nobody collaborates, and in the other members hand over their data."""
_MOST_NAMED = 3
_NOISE = 1.5  # standard errors
_FAIRNESS_WORDS = ((0.9, "closely follow"), (0.5, "loosely follow"), (-1.1, "do not follow"))


def unit_of(cell: Trials) -> Unit:
    """How the cell's scores are shown."""
    return UNITS[cell.runs[0].summary["metric"]]


def member_name(client: object) -> str:
    """A member's own name or, for a numbered client, "client 3"."""
    return client if isinstance(client, str) else f"client {client}"


def offers(cells: Sequence[Trials]) -> list[Trials]:
    """The strategies that a consortium could adopt, or all if there is none."""
    return [cell for cell in cells if cell.name not in _NOT_AN_OFFER] or list(cells)


def featured(cells: Sequence[Trials]) -> Trials:
    """The strategy that harms the fewest members; then helps the most; then is clearly fairer; then scores highest."""

    def merit(cell: Trials) -> tuple[int, int, int, float]:
        pearson = cell.figures["pearson"].fillna(0).mean() * _can_show_fairness(cell)
        fairness = sum(pearson >= least for least, _ in _FAIRNESS_WORDS)
        return -len(cell.losers), len(cell.those(BETTER)), fairness, cell.figures["mean"].mean()

    return max(offers(cells), key=merit)


def findings(cells: Sequence[Trials]) -> list[str]:
    """The findings on one partition."""
    best, choices = featured(cells), offers(cells)
    unit = unit_of(best)
    if "gain_verdict" not in best.members:
        scores = _listed([f"{unit.level(cell.figures['mean'].mean())} under {cell.name}" for cell in cells], 20)
        return [f"The members' mean {unit.name} is {scores}.", "Nobody was trained alone, so gains are unknown."]
    sentences = [_outcome(best), *_harm(best, best.losers, "gain", "on the shared held-out data")]
    if best.runs[0].summary["sites"]:  # simulated members have no data of their own to be judged on
        sentences += _harm(best, best.those(WORSE, "own_gain"), "own_gain", "on their own held-out data")
    sentences.append(_fairness(best))
    if len(choices) > 1:
        sentences = [_choice(best, choices), *sentences, *_rivals(best, choices)]
    return sentences


def _choice(best: Trials, choices: Sequence[Trials]) -> str:
    if best.harms:
        return f"Every strategy leaves some member worse off than alone; none harms fewer than {best.name}."
    safe = [cell.name for cell in choices if not cell.harms]
    if len(safe) == 1:
        return f"Only {best.name} leaves no member clearly worse off than alone."
    return f"No member is clearly worse off than alone under {_listed(safe, 20, 'or')}."


def _outcome(cell: Trials) -> str:
    unit, members = unit_of(cell), cell.members
    better, unclear = len(cell.those(BETTER)), len(cell.those(UNCLEAR))
    some = f"{better:,} of {len(members):,} members {'is' if better == 1 else 'are'}"
    who = {0: "no member is", len(members): "every member is"}.get(better, some)
    some = "all" if unclear == len(members) else f"{unclear:,}"
    rest = f"; for {some}, the change is too small to be sure of" if unclear else ""
    return (
        f"Under {cell.name}, {who} clearly better off than alone{rest}. Mean {unit.name} goes from "
        f"{unit.level(members['standalone'].mean())} to {unit.level(members['score'].mean())}."
    )


def _harm(cell: Trials, harmed: pd.DataFrame, gain: str, where: str) -> list[str]:
    if harmed.empty:
        return []
    return [f"Worse off than alone {where}: {_losses(harmed, gain, unit_of(cell))}."]


def _can_show_fairness(cell: Trials) -> bool:
    members = cell.members
    if len(members) < 3 or "gain_error" not in members:  # any two points lie on a line
        return False
    return bool(members["standalone"].std() > _NOISE * members["gain_error"].mean())


def _fairness(cell: Trials) -> str:
    if isnan(pearson := cell.figures["pearson"].mean()):
        return "Members end with the same score, or had the same alone, so rewards do not follow contributions."
    if not _can_show_fairness(cell):
        return "The members are too few, or too alike alone, to show whether rewards follow contributions."
    verb = next(words for least, words in _FAIRNESS_WORDS if pearson >= least)
    return f"Rewards {verb} what each member achieves alone (correlation {pearson:.2f})."


def _rivals(best: Trials, choices: Sequence[Trials]) -> list[str]:
    unit, sentences = unit_of(best), []
    top = max(choices, key=lambda cell: cell.figures["mean"].mean())
    if (level := unit.level(top.figures["mean"].mean())) != unit.level(best.figures["mean"].mean()):
        sentences.append(f"The best mean {unit.name} is {level}, under {top.name}.")
    if harmful := [cell for cell in choices if cell.harms and cell is not best]:
        worst = min(harmful, key=lambda cell: cell.losers["gain"].min())
        sentences.append(
            f"Some member is worse off than alone under {_listed([cell.name for cell in harmful], 20)}. "
            f"The largest loss is under {worst.name}: {_losses(worst.losers[:1], 'gain', unit)}."
        )
    return sentences


def _losses(harmed: pd.DataFrame, gain: str, unit: Unit) -> str:
    pairs = zip(harmed["client"], harmed[gain], strict=True)
    return _listed([f"{member_name(client)} ({unit.change(loss)} {unit.step})" for client, loss in pairs])


def _listed(items: Sequence[str], most: int = _MOST_NAMED, word: str = "and") -> str:
    *others, last = items if len(items) <= most else [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(others)} {word} {last}" if others else last
