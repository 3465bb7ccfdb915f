"""One strategy's runs, over its seeds, seen member by member."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from fedfair.storage.runs import RunRecord

BETTER, WORSE, UNCLEAR = "better off", "worse off", "no clear change"
VALUATIONS = {
    "value": "the strategy's own valuation",
    "shapley": "the Shapley value of its updates",
    "leave_one_out": "leaving its updates out",
    "standalone": "its score alone",
}
_Z = 1.96


@dataclass(frozen=True)
class Trials:
    """The runs of one strategy on one partition, with one kind of client."""

    name: str
    runs: Sequence[RunRecord]

    @cached_property
    def figures(self) -> pd.DataFrame:
        """One row a seed, as in comparison.csv."""
        return pd.DataFrame([run.row() for run in self.runs])

    @cached_property
    def members(self) -> pd.DataFrame:
        """One row a member: the means of clients.csv, and for each gain a 95% margin and a verdict."""
        table = self._seeds.select_dtypes("number").groupby(level=0).mean()
        table["client"] = self.runs[0].clients["client"]
        for gain in ("gain", "own_gain"):
            if f"{gain}_error" in table:
                table[[f"{gain}_margin", f"{gain}_verdict"]] = _judged(self._seeds, gain, [self._seeds.index])
        return table

    def those(self, verdict: str, gain: str = "gain") -> pd.DataFrame:
        """The members with this verdict, from the lowest gain up."""
        if f"{gain}_verdict" not in self.members:
            return self.members[:0]
        return self.members[self.members[f"{gain}_verdict"] == verdict].sort_values(gain)

    @cached_property
    def losers(self) -> pd.DataFrame:
        """The `client` and `gain` of those clearly worse off than alone on the shared rows, the worst first.

        Where each seed deals shards of other sizes, a number names another member in each, so each is judged alone.
        """
        lasting, first = self.those(WORSE), self.runs[0]
        same = first.summary["sites"] or all(run.clients["size"].equals(first.clients["size"]) for run in self.runs)
        if same or "gain_error" not in self._seeds:
            return lasting
        names = [f"client {c} of seed {run.config['seed']}" for run in self.runs for c in run.clients["client"]]
        each = self._seeds.assign(client=names)
        passing = each[each["gain"] < ndtri(0.025 / len(each)) * each["gain_error"]]  # Bonferroni: there are many
        return passing.sort_values("gain") if len(passing) else lasting

    @property
    def harms(self) -> bool:
        """Whether some member is clearly worse off than alone, on the shared rows."""
        return not self.losers.empty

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
        rows = pd.concat([run.groups for run in self.runs])
        if rows.empty:
            return rows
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
    def _seeds(self) -> pd.DataFrame:
        return pd.concat([run.clients for run in self.runs])


def group_trials(runs: Sequence[RunRecord]) -> dict[tuple[str, str], list[Trials]]:
    """The cells of each (partition, kind of client)."""
    sorted_runs: dict[tuple[str, str], dict[str, list[RunRecord]]] = {}
    for run in runs:
        row = run.row()
        sorted_runs.setdefault((row["partition"], row["client"]), {}).setdefault(row["strategy"], []).append(run)
    return {key: [Trials(*pair) for pair in cells.items()] for key, cells in sorted_runs.items()}


def _judged(rows: pd.DataFrame, change: str, keys: list[Any]) -> pd.DataFrame:
    """The `margin` and `verdict` of each mean change over seeds.

    The margin is the wider of two 95% half-widths: from the spread over seeds, and from the sampling of the held-out
    rows, which is not narrowed by the number of seeds, as they may share those rows. Two or three seeds give wide
    intervals, which must not hide a loss: so a change that is clear in every seed is clear.
    """
    changes, own_margins = rows[change], _Z * rows[f"{change}_error"]
    over_seeds = changes.groupby(keys)
    of_seeds = over_seeds.sem() * stdtrit(over_seeds.count() - 1, 0.975)
    margins = pd.concat([of_seeds, own_margins.pow(2).groupby(keys).mean() ** 0.5], axis=1).max(axis=1)
    clear = [
        (sign * over_seeds.mean() > margins) | (sign * changes > own_margins).groupby(keys).all() for sign in (1, -1)
    ]
    return pd.DataFrame({"margin": margins, "verdict": np.select(clear, [BETTER, WORSE], UNCLEAR)})
