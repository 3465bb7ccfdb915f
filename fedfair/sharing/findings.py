"""From the coalitions' worths to a valuation's tables, payments and cautions."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedfair.data.repeats import near_copies
from fedfair.data.tables.spelling import counted, listing
from fedfair.metrics.intervals import Z
from fedfair.privacy.accounting import budget_of, privacy_figures
from fedfair.randomness import generator
from fedfair.reports.findings import member_name
from fedfair.sharing.payment import split_payment
from fedfair.sharing.result import Contributions
from fedfair.simulation.contributions import Evaluated, Tally, member_values, pool_gain
from fedfair.simulation.folds import Folds
from fedfair.storage.files import defined
from fedfair.storage.results import FORMAT
from fedfair.valuation.solutions import BLOCKS, Design
from fedfair.vectors import Floats, Ints

_REMOVALS = 10
_MOST_PAIRS = 5


def result(
    folder: Path,
    config: dict[str, Any],
    folds: Folds,
    game: Evaluated,
    design: Design,
    worths: Floats,
    repeats: Ints | None,
) -> Contributions:
    """Everything that `fedfair value` writes."""
    split, pooled, members = folds.split, worths.sum(axis=0), folds.split.members
    clients = member_values(design, worths, game.tally)
    clients.insert(0, "client", members)
    clients.insert(1, "size", [shard.size for shard in split.shards])
    job = folds.first.task.config
    spent = [budget_of(job, client, models=0, has_summary=True) for client in range(job.clients) if job.epsilon]
    if spent:
        noise = generator(job.seed, "private counts").normal(0, [budget.size for budget in spent])
        clients["size"] = (clients["size"] + noise).round().clip(1).astype(int)
        clients["epsilon"] = [budget.epsilon for budget in spent]
    margins = Z * clients.pop("share_error")
    ends = {"low": (clients["share"] - margins).clip(0, 1), "high": (clients["share"] + margins).clip(0, 1)}
    amount = Decimal(config.get("pay", "NaN"))
    clients.insert(5, "pay", np.nan if amount.is_nan() else split_payment(amount, clients["share"].to_numpy()))
    for end, shares in ends.items():
        clients[f"share_{end}"], clients[f"pay_{end}"] = shares, (shares * float(amount)).round(2)
    gain, gain_error = pool_gain(pooled)
    summary = {
        "format": FORMAT,
        "kind": Contributions.kind,
        "metric": folds.first.metric,
        "method": config["method"],
        "solution": design.solution,
        "exact": design.is_exact,
        "coalitions": len(np.unique(design.coalitions, axis=0)),
        "held_out_rows": game.tally.rows,
        "chance": pooled[0, 0],
        "score": pooled[1, 0],
        "score_error": gain_error,
        "pay": float(amount),
        "members": members,
        "privacy": privacy_figures(job, spent),
        "held_out": split.held_out,
        "cautions": [*split.cautions, *_cautions(clients, gain > Z * gain_error, folds, repeats)],
        "notes": list(split.notes),
    }
    slices = _slices(members, design, pooled, game.tally)
    return Contributions(
        folder, defined(summary), config, clients, slices, _removals(game, clients["value"].to_numpy(), design, worths)
    )


def _slices(members: list[Any], design: Design, pooled: Floats, tally: Tally) -> pd.DataFrame:
    """The score on each class and group, with everyone and without each member."""
    scores = pooled[:, 1 + BLOCKS :]
    lines = [
        (members[number], number, kind, name, rows.sum(), scores[1, place], scores[1, place] - losses[place])
        for number, losses in enumerate(design.losses(scores))
        for place, ((kind, name), rows) in enumerate(tally.slices.items())
    ]
    return pd.DataFrame(lines, columns=["client", "client_id", "kind", "name", "rows", "score", "without"])


def _removals(game: Evaluated, values: Floats, design: Design, known: Floats) -> pd.DataFrame:
    """The score of those who are left, as the most or the least valued leave."""
    counts = np.unique(np.linspace(0, len(values), _REMOVALS + 1).round().astype(int))
    ranks = np.argsort(np.argsort(-values, kind="stable"))
    coalitions = np.vstack([ranks >= counts[:, None], ranks < len(values) - counts[:, None]])
    distinct, places = np.unique(coalitions, axis=0, return_inverse=True)
    worths = game.tally.blank(distinct)
    own, theirs = np.nonzero((distinct[:, None] == design.coalitions).all(axis=2))
    worths[:, own] = known[:, theirs]
    most, least = game.completed(distinct, worths).sum(axis=0)[places, 0].reshape(2, -1)
    return pd.DataFrame({"left": counts, "most_valued_first": most, "least_valued_first": least})


def _cautions(clients: pd.DataFrame, is_useful: bool, folds: Folds, repeats: Ints | None) -> Iterator[str]:
    names = list(map(member_name, clients["client"]))
    if clients["share_low"].isna().all():
        cause = "No member is worth more than nothing by this solution"
        if not is_useful:
            cause = "Everyone's rows together give a model that is no better than chance"
        yield f"{cause}, so the values cannot tell members apart, and the shares are simply equal."
    if repeats is not None and repeats.any():
        counts = listing(f"{names[site]} ({repeats[site]:,})" for site in np.flatnonzero(repeats))
        yield f"Rows that repeat another of the same member count once: {counts}."
    if folds.first.task.config.epsilon:
        yield "The values come from noisy summaries, and their errors do not cover that noise. Copies go unnoticed."
        return
    shards = folds.split.shards
    # Each has given up other rows to be held out, so fewer are seen to be shared than really are.
    pairs = near_copies([shard.data for shard in shards], generator(folds.first.task.config.seed, "copies"))
    named = {frozenset(pair[:2]): pair for pair in sorted(pairs, key=lambda pair: pair[2])}
    found = [
        f"at least {share:.0%} of the rows of {names[member]} nearly repeat rows of {names[other]}"
        for member, other, share in sorted(named.values(), key=lambda pair: -pair[2])
    ]
    if found:
        more = f"; and so for {counted(len(found) - _MOST_PAIRS, 'more pair')}" if len(found) > _MOST_PAIRS else ""
        shown = "; ".join(found[:_MOST_PAIRS])
        yield f"Some members may be one, or have copied, which raises their total share: {shown}{more}."
