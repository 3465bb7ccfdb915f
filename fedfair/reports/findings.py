"""What a run or a comparison found, in plain sentences."""

from collections.abc import Sequence
from math import isnan, nan

import pandas as pd

from fedfair.metrics.verdicts import BETTER, FAIRNESS_WORDS, OWN, SHARED, UNCLEAR, Trials, featured, offers

_MOST_NAMED = 3


def member_name(client: object) -> str:
    """A member's own name or, for a numbered client, "client 3"."""
    return client if isinstance(client, str) else f"client {client}"


def findings(strategies: Sequence[Trials]) -> list[str]:
    """The findings on one partition: the choice, every loss, and then how the featured strategy does."""
    best, choices = featured(strategies), offers(strategies)
    unit, learners = best.unit, [trials for trials in choices if trials.has_learned]
    sentences = [_choice(best, learners)] if len(choices) > 1 and learners and "verdict" in best.members else []
    deviations = [_deviations(trials) for trials in choices if len(trials.deviations)]
    if failed := [trials for trials in choices if not trials.has_learned]:
        sentences.append(_nothing_learned(failed))
    if "verdict" not in best.members:
        scores = _listed([f"{unit.level(_mean(trials))} under {trials.name}" for trials in strategies], 20)
        unknown = "Nobody was trained alone, so gains are unknown."
        return [*sentences, f"The members' mean {unit.name} is {scores}.", unknown, *deviations]
    sentences += [_loss(each, gain, losers, is_clear=True) for each in choices for gain, losers in each.losses.items()]
    sentences += [_loss(each, gain, losers, is_clear=False) for each in choices for gain, losers in each.risks.items()]
    if learners:
        sentences += [_outcome(best), _fairness(best)]
        top = max(learners, key=_mean)
        if (level := unit.level(_mean(top))) != unit.level(_mean(best)):
            sentences.append(f"The best mean {unit.name} is {level}, under {top.name}.")
    return sentences + deviations + [_privacy(trials) for trials in choices if "privacy_cost" in trials.members]


def conclusion(strategies: Sequence[Trials]) -> list[str]:
    """The findings in three sentences: what to adopt, what that brings, and who loses under any strategy.

    A job with cheats or privacy adds what it was run to find out.
    """
    best, choices = featured(strategies), offers(strategies)
    if "verdict" not in best.members or not best.has_learned:
        return findings(strategies)
    losses = [
        f"{opening} {_listed(parts, 30)}."
        for opening, kind in (("Worse off than alone:", "losses"), ("May be worse off:", "risks"))
        if (parts := _losers(choices, kind))
    ]
    failed = [trials for trials in choices if not trials.has_learned]
    return [
        _recommendation(best, choices),
        _outcome(best),
        " ".join(losses) or _fairness(best),
        *([_nothing_learned(failed)] if failed else []),
        *[_deviations(trials) for trials in choices if len(trials.deviations)],
        *[_privacy(trials) for trials in choices if "privacy_cost" in trials.members],
    ]


def _recommendation(best: Trials, choices: Sequence[Trials]) -> str:
    safe = "leaves no member clearly worse off than alone."
    if best.losses or best.risks:
        nearest = f"No strategy can be recommended to every member; {best.name} comes nearest."
        return nearest if len(choices) > 1 else f"Joining under {best.name} cannot be recommended to every member."
    if not any(trials.count(BETTER) for trials in choices):
        return "Joining shows no clear gain for any member."
    return f"Recommended: {best.name}, which {safe}" if len(choices) > 1 else f"Joining under {best.name} {safe}"


def _losers(choices: Sequence[Trials], kind: str) -> list[str]:
    """Each member who loses, with its loss under each strategy. Only a strategy's worst few are named."""
    by_member: dict[str, list[str]] = {}
    for trials in choices:
        for gain, losers in getattr(trials, kind).items():
            where = {OWN: " on own rows", SHARED: " on everyone's rows" * (OWN in trials.judged_on)}[gain]
            for client, loss in losers[["client", gain]].head(_MOST_NAMED).to_numpy(dtype=object):
                by_member.setdefault(member_name(client) + where, []).append(
                    f"{trials.name} {trials.unit.change(loss)}"
                )
            if (more := len(losers) - _MOST_NAMED) > 0:
                by_member.setdefault(f"others{where}", []).append(f"{more:,} under {trials.name}")
    return [f"{member} ({', '.join(losses)})" for member, losses in by_member.items()]


def _privacy(trials: Trials) -> str:
    costs = trials.members.groupby(trials.members["epsilon"].round(1))["privacy_cost"].mean()
    each = [f"{trials.unit.change(-cost)} {trials.unit.step} at ε = {epsilon:g}" for epsilon, cost in costs.items()]
    return f"Under {trials.name}, privacy changes a member's {trials.unit.name} by {_listed(each, 10)}."


def _deviations(trials: Trials) -> str:
    unit, rows = trials.unit, trials.deviations.to_dict("records")
    usual = trials.runs[0].row()["client"]
    names = ["several identities" if row.get("kind", usual) == usual else row["kind"] for row in rows]
    earned = [
        f"{member_name(row['client'])} ({name}) {unit.change(row['deviation'])}"
        for row, name in zip(rows, names, strict=True)
    ]
    paid = [name for row, name in zip(rows, names, strict=True) if row["verdict"] == BETTER]
    verdict = f"It clearly paid for {_listed(list(dict.fromkeys(paid)), 20)}." if paid else "It paid for none."
    return f"Under {trials.name}, deviating earned over honesty, in {unit.step}: {_listed(earned, 10)}. {verdict}"


def _mean(trials: Trials) -> float:
    return float(trials.figures["mean"].mean())


def _nothing_learned(failed: Sequence[Trials]) -> str:
    first = failed[0]
    chance = first.runs[0].summary["chance"]
    level = "" if chance is None else f", or than always giving the same answer ({first.unit.level(chance)})"
    return (
        f"Under {_listed([trials.name for trials in failed], 20)}, the models are no better than untrained ones"
        f"{level}, so they show no gain from joining. Check the data, --lr and --rounds."
    )


def _choice(best: Trials, learners: Sequence[Trials]) -> str:
    safe = [trials for trials in learners if not trials.losses and not trials.risks]
    if not safe:
        return "No strategy can be recommended to every member."
    if len(safe) == 1 == sum(not trials.harms for trials in learners):
        return f"Only {best.name} leaves no member clearly worse off than alone."
    return f"No member is clearly worse off than alone under {_listed([trials.name for trials in safe], 20, 'or')}."


def _loss(trials: Trials, gain: str, losers: pd.DataFrame, *, is_clear: bool) -> str:
    unit = trials.unit
    pairs = zip(losers["client"], losers[gain], strict=True)
    who = _listed([f"{member_name(client)} ({unit.change(loss)} {unit.step})" for client, loss in pairs])
    verb, their = ("is", "its") if len(losers) == 1 else ("are", "their")
    where = {OWN: f"{their} own held-out rows", SHARED: "the shared held-out data"}[gain]
    return f"Under {trials.name}, {who} {verb if is_clear else 'may be'} worse off than alone on {where}."


def _outcome(trials: Trials) -> str:
    unit, members = trials.unit, trials.members
    better, unclear = trials.count(BETTER), trials.count(UNCLEAR)
    some = f"{better:,} of {len(members):,} members {'is' if better == 1 else 'are'}"
    who = {0: "no member is", len(members): "every member is"}.get(better, some)
    some = "all" if unclear == len(members) else f"{unclear:,}"
    rest = f"; for {some}, the change is too small to be sure of" if unclear else ""
    return (
        f"Under {trials.name}, {who} clearly better off than alone{rest}. Mean {unit.name} goes from "
        f"{unit.level(members['standalone'].mean())} to {unit.level(members['score'].mean())}."
    )


def _fairness(trials: Trials) -> str:
    under = f"Under {trials.name}"
    if trials.is_online and not isnan(pearson := trials.figures["online_pearson"].mean()):
        return f"{under}, scores during training {_following(pearson)} members' values (correlation {pearson:.2f})."
    if isnan(pearson := trials.figures["pearson"].mean()):
        return (
            f"{under}, members end with the same score, or had the same alone, so rewards do not follow contributions."
        )
    if not trials.can_show_fairness:
        return "The members are too few, or too alike alone, to show whether rewards follow contributions."
    sentence = f"{under}, rewards {_following(pearson)} what each member achieves alone (correlation {pearson:.2f})"
    agreement = trials.figures.get("agreement_reward_pearson", pd.Series([nan])).mean()
    if not isnan(agreement):
        sentence += f", and {_following(agreement)} what its rows contribute ({agreement:.2f})"
    return sentence + "."


def _following(correlation: float) -> str:
    return next(words for least, words in FAIRNESS_WORDS if correlation >= least)


def _listed(items: Sequence[str], most: int = _MOST_NAMED, word: str = "and") -> str:
    *others, last = items if len(items) <= most else [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(others)} {word} {last}" if others else last
