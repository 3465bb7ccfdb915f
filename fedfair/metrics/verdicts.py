"""The one place where scores become verdicts: for each member, and on which strategy to put forward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from fedfair.data.dataset import FEWEST_PEOPLE
from fedfair.metrics.intervals import Range, Z, bounds
from fedfair.metrics.units import Unit, unit_of
from fedfair.storage.runs import GROUP_KEYS, RunRecord

BETTER, WORSE, UNCLEAR = "better off", "worse off", "no clear change"
NO_VERDICT = "no verdict"
SHARED, OWN = "gain", "own_gain"
"""A member's gain on everyone's held-out rows, and on its own."""
VALUATIONS = {
    "contribution": "the Shapley value of its rows",
    "value": "the strategy's own valuation",
    "shapley": "the Shapley value of its updates",
    "leave_one_out": "leaving its updates out",
    "standalone": "its score alone",
}
_NOISE = 1.5  # standard errors
_LARGE_LOSS = 3  # points
_UNMOVED = 1e-3
FAIRNESS_WORDS = ((0.9, "closely follow"), (0.5, "loosely follow"), (-1.1, "do not follow"))


@dataclass(frozen=True)
class Trials:
    """The runs of one strategy on one partition, with one kind of client."""

    name: str
    runs: Sequence[RunRecord]

    @cached_property
    def figures(self) -> pd.DataFrame:
        """One row a seed, as in comparison.csv."""
        return pd.DataFrame([run.row() for run in self.runs])

    @property
    def is_online(self) -> bool:
        """Whether its rewards differ in when they come, so that its fairness and spread are the online scores'."""
        return bool(self.runs[0].summary.get("rewards_online"))

    @property
    def unit(self) -> Unit:
        """How the scores are shown."""
        return unit_of(self.runs[0].summary["metric"])

    @cached_property
    def members(self) -> pd.DataFrame:
        """One row a member: the means of clients.csv; for each gain a 95% margin and a verdict; and a `verdict` in all.

        A loss, or the risk of a large one, on any rows that the member is judged on outweighs a gain on others.
        """
        table = self._seeds.select_dtypes("number").groupby(level=0).mean()
        table["client"] = self.runs[0].clients["client"]
        if "gain_error" not in table:
            return table
        joined, alone = self._beats_chance(table["score"]), self._beats_chance(table["standalone"])
        for gain in (SHARED, OWN):
            if f"{gain}_error" in table:
                judged = _judged(self._seeds, gain, [self._seeds.index])
                is_founded = joined | (alone & (judged["verdict"] == WORSE))
                table[f"{gain}_margin"] = judged["margin"]
                table[f"{gain}_verdict"] = judged["verdict"].where(is_founded, NO_VERDICT)
                is_large = table[gain] < -np.maximum(_LARGE_LOSS / self.unit.scale, table[f"{gain}_error"])
                table[f"{gain}_at_risk"] = is_large & (table[f"{gain}_verdict"] == UNCLEAR)
        verdicts = table.filter([f"{gain}_verdict" for gain in self.judged_on])
        worse, better, unclear = ((verdicts == verdict).any(axis=1) for verdict in (WORSE, BETTER, UNCLEAR))
        at_risk = table.filter([f"{gain}_at_risk" for gain in self.judged_on]).any(axis=1)
        table["verdict"] = np.select([worse, better & ~at_risk, unclear], [WORSE, BETTER, UNCLEAR], NO_VERDICT)
        return table

    @property
    def judged_on(self) -> tuple[str, ...]:
        """The gains that count. Simulated members have no held-out rows of their own."""
        return (OWN, SHARED) if self.runs[0].summary["sites"] else (SHARED,)

    @cached_property
    def has_learned(self) -> bool:
        """Whether the members' final models are, on the whole, better than chance and the majority class."""
        return bool(self._beats_chance(pd.Series([self._seeds["score"].mean()])).all())

    def _beats_chance(self, scores: pd.Series) -> pd.Series:
        """An untrained network may beat chance by luck, so training must also have moved some score."""
        levels = self._levels
        moves = [
            (run.clients[["score", "standalone"]] - untrained).abs().max(axis=None)
            for run, untrained in zip(self.runs, levels["untrained"], strict=True)
        ]
        is_at_chance: pd.Series = scores <= (levels["chance"] + levels["chance_margin"]).mean()
        return ~(is_at_chance | all(move < _UNMOVED for move in moves))

    @cached_property
    def _levels(self) -> pd.DataFrame:
        keys = ["chance", "chance_margin", "untrained"]
        return pd.DataFrame([[run.summary[key] for key in keys] for run in self.runs], columns=keys, dtype=float)

    def count(self, verdict: str) -> int:
        """How many members have this verdict in all."""
        return int((self.members["verdict"] == verdict).sum()) if "verdict" in self.members else 0

    @cached_property
    def losses(self) -> dict[str, pd.DataFrame]:
        """For each kind of gain that has any: the members who are clearly worse off than alone, the worst first."""
        found = {
            gain: self.members[self.members[f"{gain}_verdict"] == WORSE]
            for gain in self.judged_on
            if f"{gain}_verdict" in self.members
        }
        first = self.runs[0]
        same = first.summary["sites"] or all(run.clients["size"].equals(first.clients["size"]) for run in self.runs)
        if found and not same and self.has_learned:
            # Each seed dealt shards of other sizes, so a number names another member in each, and each is judged alone.
            names = [f"client {c} of seed {run.config['seed']}" for run in self.runs for c in run.clients["client"]]
            each = self._seeds.assign(client=names)
            passing = each[each["gain"] < ndtri(0.025 / len(each)) * each["gain_error"]]  # Bonferroni: there are many
            found[SHARED] = passing if len(passing) else found[SHARED]
        return {gain: losers.sort_values(gain) for gain, losers in found.items() if len(losers)}

    @cached_property
    def risks(self) -> dict[str, pd.DataFrame]:
        """As `losses`, for the losses that are large but not clear. They keep a strategy from being called safe."""
        members = self.members
        found = {gain: members[members[f"{gain}_at_risk"]] for gain in self.judged_on if f"{gain}_at_risk" in members}
        return {gain: rows.sort_values(gain) for gain, rows in found.items() if len(rows)}

    @property
    def harms(self) -> bool:
        """Whether some member is clearly worse off than alone."""
        return bool(self.losses)

    @property
    def safety(self) -> tuple[int, int]:
        """Minus how many members have a clear loss or the risk of a large one; and minus how many have the former."""
        losers, at_risk = ({c for rows in own.values() for c in rows["client"]} for own in (self.losses, self.risks))
        return -len(losers | at_risk), -len(losers)

    @property
    def can_show_fairness(self) -> bool:
        """Whether members differ enough alone for a correlation with that to mean something."""
        members = self.members
        if len(members) < 3 or "gain_error" not in members:  # any two points lie on a line
            return False
        return bool(members["standalone"].std() > _NOISE * members["gain_error"].mean())

    def outscores(self, other: Trials) -> bool:
        """Whether it is better than `other` for every member on the shared rows, and harms no more of them."""
        leads = self.members["score"] - other.members["score"]
        return bool((leads >= 0).all() and (leads > 0).any()) and self.safety >= other.safety

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Each member's rank, from 1, under each valuation that tells members apart. The first is the main one."""
        usable = [key for key in VALUATIONS if key in self.members and self.members[key].nunique() > 1]
        return self.members[usable].rank(ascending=False, method="min").astype("Int64")

    @cached_property
    def ranks_by_seed(self) -> pd.DataFrame:
        """Each member's rank under the main valuation, one column a seed."""
        values = pd.concat([run.clients[self.ranks.columns[0]] for run in self.runs], axis=1)
        return values.rank(ascending=False, method="min")

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The means of groups.csv."""
        rows = pd.concat([run.groups for run in self.runs], ignore_index=True)
        if rows.empty:
            return rows
        rows = rows[rows["rows"] >= FEWEST_PEOPLE]  # fedfair 0.1.0 wrote them all
        return rows.drop(columns="client").groupby(["client_id", "group_id", "group"], as_index=False).mean()

    @cached_property
    def leaving(self) -> pd.DataFrame:
        """The mean change for each `client_id` when `leaver_id` leaves, with its margin and verdict."""
        rows = pd.concat([run.leaving for run in self.runs], ignore_index=True)
        if rows.empty:
            return rows
        keys = [rows["leaver_id"], rows["client_id"]]
        return rows.groupby(keys)[["change"]].mean().join(_judged(rows, "change", keys)).reset_index()

    @cached_property
    def deviations(self) -> pd.DataFrame:
        """For each member that deviated: its mean `deviation` over honesty, with its margin and verdict."""
        if "deviation" not in self._seeds:
            return pd.DataFrame()
        rows = self._seeds.dropna(subset="deviation")
        means = self.members[["client", "deviation"]].join(self.runs[0].clients.filter(["kind"]))
        return means.join(_judged(rows, "deviation", [rows.index]), how="inner")

    @cached_property
    def _seeds(self) -> pd.DataFrame:
        seeds = pd.concat([run.clients for run in self.runs])
        if "own_rows" in seeds:  # fedfair 0.1.0 wrote figures on any number of rows
            seeds.loc[(seeds["own_rows"] < FEWEST_PEOPLE).to_numpy(), seeds.filter(regex="^own_").columns] = np.nan
        return seeds


Groups = dict[tuple[str, ...], list[Trials]]


def group_trials(runs: Sequence[RunRecord]) -> Groups:
    """The strategies of each (partition, kind of client, condition)."""
    sorted_runs: dict[tuple[str, ...], dict[str, list[RunRecord]]] = {}
    for run in runs:
        row = run.row()
        sorted_runs.setdefault(tuple(row[key] for key in GROUP_KEYS), {}).setdefault(row["strategy"], []).append(run)
    return {key: [Trials(*pair) for pair in strategies.items()] for key, strategies in sorted_runs.items()}


def offers(strategies: Sequence[Trials]) -> list[Trials]:
    """The strategies that a consortium could adopt, or all if there is none. Alone and pooled are only yardsticks."""
    return [trials for trials in strategies if not trials.runs[0].summary["yardstick"]] or list(strategies)


def featured(strategies: Sequence[Trials]) -> Trials:
    """The offer to put forward: one that has learned, and that no other beats for every member.

    Of those, it harms the fewest members; then helps the most; then is clearly fairer; then scores clearly highest;
    and then comes first, so that luck does not choose.
    """

    def merit(trials: Trials) -> tuple[int, ...]:
        pearson = trials.figures["pearson"].fillna(0).mean() if trials.can_show_fairness else 0
        return *trials.safety, trials.count(BETTER), sum(pearson >= least for least, _ in FAIRNESS_WORDS)

    choices = [trials for trials in offers(strategies) if trials.has_learned] or offers(strategies)
    choices = [trials for trials in choices if not any(other.outscores(trials) for other in choices)]
    best = max(map(merit, choices))
    choices = [trials for trials in choices if merit(trials) == best]
    top = max(choices, key=lambda trials: trials.members["score"].mean()).members
    luck = top["gain_error"].mean() if "gain_error" in top else 0
    return next(trials for trials in choices if not trials.members["score"].mean() < top["score"].mean() - luck)


def verdict_table(runs: Sequence[RunRecord]) -> pd.DataFrame:
    """One row for each strategy and member: its verdict, and each gain with its 95% interval and verdict."""
    tables = []
    for (partition, client, condition), strategies in group_trials(runs).items():
        for trials in strategies:
            members = trials.members
            table = pd.DataFrame({"strategy": trials.name, "partition": partition, "kind": client}, members.index)
            table = table.assign(condition=condition).join(members.filter(["client", "verdict"]))
            for gain in [gain for gain in (SHARED, OWN) if f"{gain}_margin" in members]:
                figures = [bounds(*gain_interval(trials.unit, row, gain)) for row in members.to_dict("records")]
                table[[gain, f"{gain}_low", f"{gain}_high"]] = pd.DataFrame(figures)[["mean", "low", "high"]]
                table[f"{gain}_verdict"] = members[f"{gain}_verdict"]
            tables.append(table)
    return pd.concat(tables, ignore_index=True)


def gain_interval(unit: Unit, member: Mapping[Any, Any], gain: str) -> tuple[float, float, Range]:
    """A member's gain, its margin, and the range that its score alone leaves for it."""
    alone = member["own_score" if gain == OWN else "score"] - member[gain]
    return member[gain], member[f"{gain}_margin"], (unit.lowest - alone, unit.highest - alone)


def _judged(rows: pd.DataFrame, change: str, keys: list[Any]) -> pd.DataFrame:
    """The `margin` and `verdict` of each mean change over seeds.

    The margin is the wider of two 95% half-widths: from the spread over seeds, and from the sampling of the held-out
    rows, which is not narrowed by the number of seeds, as they may share those rows. Two or three seeds give wide
    intervals, which must not hide a loss: so a mean beyond the rows' luck is clear if every seed agrees in sign.
    """
    changes, own_margins = rows[change], Z * rows[f"{change}_error"]
    over_seeds = changes.groupby(keys)
    of_seeds = over_seeds.sem() * stdtrit(over_seeds.count() - 1, 0.975)
    of_rows = own_margins.pow(2).groupby(keys).mean() ** 0.5
    margins = pd.concat([of_seeds, of_rows], axis=1).max(axis=1)
    clear = [
        (sign * over_seeds.mean() > margins)
        | ((sign * over_seeds.mean() > of_rows) & (sign * changes > 0).groupby(keys).all())
        for sign in (1, -1)
    ]
    return pd.DataFrame({"margin": margins, "verdict": np.select(clear, [BETTER, WORSE], UNCLEAR)})
