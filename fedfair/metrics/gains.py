"""What joining did for each client in one run, and how surely: on the shared rows, on its own, and by group."""

from collections.abc import Iterator, Sequence
from math import nan

import numpy as np
import pandas as pd

from fedfair.data.dataset import FEWEST_PEOPLE
from fedfair.data.split import Split
from fedfair.metrics.scores import Evaluation
from fedfair.training.tasks import Task
from fedfair.vectors import Floats


def paired(after: Evaluation, before: Evaluation) -> tuple[float, float]:
    """The mean change from one model to another on the same rows, and its standard error."""
    changes = after.points.astype(np.float64) - before.points
    weights = np.ones(len(changes)) if after.weights is None else after.weights
    if not (rows := np.count_nonzero(weights)):
        return nan, nan
    weights = weights / weights.sum()
    mean = float(weights @ changes)
    variance = np.square(weights * (changes - mean)).sum() * rows / (rows - 1) if rows > 1 else nan
    if after.points.dtype == bool:
        # A few rows that all agree show no spread, yet prove little: allow for one that might not have.
        variance = np.maximum(variance, np.square(weights).sum() / rows)
    return mean, float(np.sqrt(variance))


def gain_columns(split: Split, task: Task, joined: Sequence[Evaluation], alone: Sequence[Evaluation]) -> pd.DataFrame:
    """The columns of clients.csv that say how sure each gain is, and what it is on the client's own rows."""
    rows = []
    for after, before, own in zip(joined, alone, _own_weights(split), strict=True):
        row = {"gain_error": paired(after, before)[1]}
        if own is not None and np.count_nonzero(own) >= FEWEST_PEOPLE:
            after, before = (each.within(own, task, split.scored.y) for each in (after, before))
            (gain, error), score = paired(after, before), after.score
            row |= {"own_rows": int(np.count_nonzero(own)), "own_score": score}
            row |= {"own_gain": gain, "own_gain_error": error}
        rows.append(row)
    return pd.DataFrame(rows)


def group_table(split: Split, joined: Sequence[Evaluation], alone: Sequence[Evaluation] | None) -> pd.DataFrame:
    """groups.csv: each group's accuracy and rate of favourable decisions, on a site's own rows or else on all."""
    data, names = split.scored, split.schema.group_names
    lines = []
    for client, evaluation in enumerate(joined if names else []):
        own = data.groups >= 0
        if split.scored_sites is not None:
            own &= split.scored_sites == client
        counts = np.bincount(data.groups[own], minlength=len(names))
        columns = {"client": client, "group": range(len(names)), "rows": counts}
        for prefix, model in {"": evaluation, **({"standalone_": alone[client]} if alone else {})}.items():
            for name, hits in (
                ("score", np.asarray(model.decisions == data.y)),
                ("rate", np.asarray(model.decisions == split.schema.favourable)),
            ):
                columns[prefix + name] = np.bincount(data.groups[own], hits[own], len(names)) / np.maximum(counts, 1)
        lines.append(pd.DataFrame(columns)[counts > 0])
    return without_small_groups(pd.concat(lines, ignore_index=True), "client") if lines else pd.DataFrame()


def without_small_groups(table: pd.DataFrame, client: str) -> pd.DataFrame:
    """A client's smallest groups are left out, until neither a shown one nor the hidden rest is too few people."""
    rising = table.sort_values("rows", kind="stable")
    smaller = rising.groupby(client)["rows"].cumsum() - rising["rows"]
    hidden = (rising["rows"] < FEWEST_PEOPLE) | smaller.between(1, FEWEST_PEOPLE - 1)
    return table[~hidden.sort_index()].reset_index(drop=True)


def _own_weights(split: Split) -> Iterator[Floats | None]:
    """How much each scored row counts as a client's own: a site's own rows, or else rows in its mix of classes."""
    y, classes = split.scored.y, len(split.schema.classes)
    held_out = np.bincount(y, minlength=classes) if classes else None
    for client in range(len(split.shards)):
        if split.scored_sites is not None:
            yield (split.scored_sites == client).astype(np.float64)
        elif held_out is None or not split.clean:
            yield None
        else:
            yield (np.bincount(split.clean[client].y, minlength=classes) / np.maximum(held_out, 1))[y]
