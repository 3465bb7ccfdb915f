"""A purchase in the user's terms: their rows and columns, their groups' names, and what to be careful of."""

import numpy as np
import pandas as pd

from fedfair.acquisition.description import describe, stated
from fedfair.acquisition.influence import UNKNOWN
from fedfair.acquisition.problem import Purchase
from fedfair.acquisition.study import Study
from fedfair.data.tables.spelling import counted, listing
from fedfair.metrics.gaps import SMALLEST_GROUP, groups_left_out, reportable, tally
from fedfair.vectors import Floats, Ints


def ranked_rows(study: Study, purchase: Purchase) -> pd.DataFrame:
    """The rows to acquire, in order: our few columns, then the user's own."""
    places = study.candidates[purchase.rows]
    original = study.source.frame.iloc[places].reset_index(drop=True)
    ours = {
        "rank": np.arange(1, len(places) + 1),
        "row": places + 1,
        "estimated_effect": purchase.appraisal.falls,
    }
    if (conditional := _conditional_labels(study, purchase)).max(initial=UNKNOWN) != UNKNOWN:
        ours["keep_if_label"] = np.array([*outcome_names(study), ""])[conditional]
        ours["chance_kept"] = purchase.appraisal.chances
    for name in list(ours):
        free = name
        while free in original.columns:
            free = f"fedfair_{free}"
        ours[free] = ours.pop(name)
    return pd.concat([pd.DataFrame(ours), original], axis="columns")


def kinds_of_rows(study: Study, purchase: Purchase) -> list[str]:
    """Sentences on the rows to collect, by group and label."""
    table, pool = study.table, study.problem.pool
    column = table.sensitive[0] if len(table.sensitive) == 1 else "the group"
    groups = [stated(column, name) for name in table.group_names]
    bad, good = (stated(table.label, outcome) for outcome in outcome_names(study))
    names = [
        f"{group} and {outcome}"
        for group in ("the group is unknown", *groups)
        for outcome in (f"{table.label} is not yet known", bad, good)
    ]
    kinds = 3 * (pool.groups + 1) + pool.labels + 1
    features = study.source.features.iloc[study.candidates].copy(deep=False)
    for name in table.dates:
        features[name] = pd.to_datetime(features[name], unit="D").dt.floor("D")
    return describe(features, kinds, names, purchase.rows)


def cautions(study: Study, purchase: Purchase, before: Floats, after: Floats) -> list[str]:
    """What a reader should know before trusting the figures. `before` and `after` are held-out decisions."""
    table, held_out = study.table, study.held_out
    notes = [*table.cautions, *_hidden_by_pooling(study, before, after)]
    if study.source is not table and (repeats := len(study.source.labels) - len(study.candidates)):
        notes.append(f"{counted(repeats, 'row')} of the pool repeated an offer, id and all. Each offer counts once.")
    if blind := int((study.problem.pool.labels[purchase.rows] == UNKNOWN).sum()):
        notes.append(
            f"With no label yet for {counted(blind, 'acquired row')}, the figures after acquiring are a "
            "forecast. They trust the first model about those labels, and the intervals leave that doubt out."
        )
    if (_conditional_labels(study, purchase) != UNKNOWN).any():
        notes.append(
            "Train on a row that has a keep_if_label only if its label turns out to be that one. "
            f"Expect to keep about {purchase.appraisal.chances.sum():,.0f} of the {len(purchase.rows):,}."
        )
    if study.source is not table and _repeats_held_out(study):
        notes.append(
            "The pool repeats the table's held-out rows, so the figures after acquiring may flatter. "
            "Give --pool new rows only, or leave it out to use copies of training rows."
        )
    sizes = np.bincount(held_out.groups[held_out.groups >= 0], minlength=len(table.group_names))
    if small := [f"{name} ({n})" for name, n in zip(table.group_names, sizes, strict=True) if n < SMALLEST_GROUP]:
        notes.append(f"Under {SMALLEST_GROUP} held-out rows are in {listing(small)}: too few for a rate.")
    cells = tally(before, held_out.labels == 1, held_out.groups)
    named = groups_left_out(cells, table.group_names, table.privileged, study.settings.metric)
    notes += named if study.settings.metric != "demographic-parity" else []  # there, just the small groups above
    if table.privileged is None and (measured := int((sizes >= SMALLEST_GROUP).sum())) > 2:
        notes.append(
            f"The widest gap among {measured} groups is above zero even by chance, and its interval does not "
            "allow for that."
        )
    if len(table.classes) > 2:
        notes.append(f"The model tells {outcome_names(study)[1]} from all other values of {table.label} together.")
    if after.min() == after.max():
        notes.append("The last model gives every held-out row the same decision, so its gap says nothing.")
    return notes


def _hidden_by_pooling(study: Study, before: Floats, after: Floats) -> list[str]:
    """Against a privileged group, one group's lead can cancel another's lag."""
    table, (_, labels, groups), metric = study.table, study.held_out, study.settings.metric
    first, last = (tally(decided, labels == 1, groups) for decided in (before, after))
    apart, pooled = reportable(last, None, metric), reportable(last, table.privileged, metric)
    if apart is None or pooled is None or apart.value(last) < abs(pooled.value(last)) + 2 * apart.standard_error(last):
        return []
    high, low = (table.group_names[side[0]] for side in (apart.first, apart.second))
    return [
        f"This gap pools everyone who is not privileged, and hides a wider one: {high} minus {low} goes from "
        f"{apart.value(first):+.3f} to {apart.value(last):+.3f}. To narrow the widest gap, leave out --privileged."
    ]


def outcome_names(study: Study) -> tuple[str, str]:
    """The words for label 0 and label 1."""
    classes, favourable = study.table.classes, study.table.favourable
    assert favourable is not None
    good = classes[favourable]
    return classes[1 - favourable] if len(classes) == 2 else f"anything but {good}", good


def _conditional_labels(study: Study, purchase: Purchase) -> Ints:
    """The label that each acquired row must turn out to have, or `UNKNOWN` if it is kept in any case."""
    return np.where(purchase.appraisal.chances < 1, purchase.appraisal.labels, UNKNOWN).astype(int)


def _repeats_held_out(study: Study) -> bool:
    """Whether the pool has the held-out rows that are like no training row. Others repeat by nature."""
    table, pool = (pd.util.hash_pandas_object(each.features, index=False) for each in (study.table, study.source))
    novel = table[~table.isin(table.iloc[study.train])]
    return bool(len(novel)) and novel.isin(pool).mean() > 0.9
