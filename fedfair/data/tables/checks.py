"""What may be wrong with a table that reads cleanly: a column that gives the label away, or a site unlike the rest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtr

from fedfair.data.dataset import Labels
from fedfair.data.partitions import rows_by_code
from fedfair.data.tables.folder import site_name
from fedfair.data.tables.scales import ratio_if_apart
from fedfair.data.tables.spelling import listing
from fedfair.data.tables.table import Table
from fedfair.vectors import Bools, Ints

_FEWEST, _ENOUGH = 10, 30  # fewer rows of a class, or of a site, may line up by chance
_SETTLES, _SUSPECT = 0.99, 0.9
_MATTERS = 0.05  # of an outcome's rows. A top code, such as 99999 for the richest, gives fewer away
_LOOKED_AT, _MOST_NAMED, _WIDEST = 5_000, 5, 200


def without_leaks(table: Table, rows: Ints) -> Table:
    """`table` without the features that give the label away in `rows`, which must hold no test row.

    If that would leave no feature, all stay.
    """
    labels = table.labels if table.classes else (table.labels > np.median(table.labels[rows])).astype(int)
    rows, leaks, cautions = np.random.default_rng(0).permutation(np.sort(rows)), {}, []
    places = {"": rows} | {f" in {name}": own for name, own in _by_site(table, rows) if len(own) >= _ENOUGH}
    for name in table.unscreened:
        advice = f"If it was recorded after the outcome, add --drop {name!r}; if before, --keep {name!r}."
        for where, own in places.items():
            cells, theirs = table.features[name].iloc[own[:_LOOKED_AT]], labels[own[:_LOOKED_AT]]
            if (told := _told_by_gaps(cells.isna().to_numpy(), theirs)) >= _MATTERS:
                leaks[name] = f"whether it is filled gives the label away{where}"
            elif (strength := _strength(cells, theirs)) >= _SETTLES:
                leaks[name] = f"it gives the label away{where}"
            elif strength >= _SUSPECT and not where and np.bincount(theirs)[theirs].min() >= _ENOUGH:
                cautions.append(f"{name} by itself gets {strength:.0%} of the labels right. {advice}")
                break
            elif told and not where:
                cautions.append(
                    f"The few rows where {name} is filled, or counts as missing, nearly all have one outcome. " + advice
                )
            if name in leaks:
                break
    if len(leaks) == table.features.shape[1]:
        cautions.append(f"{listing(leaks)} may have been recorded after the outcome, as it gives the label away.")
        leaks = {}
    left_out = [
        f"{n} was left out, as {way}. If it is known before the outcome, add --keep {n!r}." for n, way in leaks.items()
    ]
    table = table.without(leaks)
    return replace(table, cautions=(*table.cautions, *left_out, *cautions[:_MOST_NAMED]), unscreened={})


def site_cautions(table: Table) -> list[str]:
    """Sites whose columns, or whose labels, seem to mean something else than the others'."""
    sites = dict(_by_site(table, np.random.default_rng(0).permutation(len(table.labels))))
    large = {name: own[:_LOOKED_AT] for name, own in sites.items() if len(own) >= 2 * _FEWEST}
    cautions = list(_odd_names(table, sites))[: 1 if len(sites) == 2 else _MOST_NAMED]
    for name, cells in table.features.select_dtypes("number").items() if len(large) > 1 else ():
        found = {site: values for site, own in large.items() if len(values := cells.iloc[own].dropna().to_numpy())}
        ranked = sorted(found, key=lambda site: np.median(found[site]))
        for site in ranked[-1:] + ranked[:1] if name not in table.dates else ():
            usual = ranked[(len(ranked) - 1) // 2]
            rest = [values for other, values in found.items() if other != site]
            if ratio := ratio_if_apart(found[site], found[usual]):
                fault = f"about {ratio:.3g} times as large in {site} as in {usual}"
            elif rest and not np.ptp(found[site]) and all((values == found[site][0]).mean() < 0.3 for values in rest):
                fault = f"{found[site][0]:.10g} in every row of {site}, and varies elsewhere"
            else:
                continue
            cautions.append(f"{name} is {fault}. If it means something else there, convert it or --drop it.")
            break
    return cautions + (_contrary_labels(table, large) if len(large) > 1 else [])


def _by_site(table: Table, rows: Ints) -> Iterator[tuple[str, Ints]]:
    if table.sites is not None and len(table.site_names) > 1:
        files = [name for name, _ in table.files]
        names = files if tuple(map(site_name, files)) == table.site_names else table.site_names
        sites = table.sites[rows]
        for own in rows_by_code(sites):
            yield names[sites[own].item(0)], rows[own]


def _told_by_gaps(is_empty: Bools, labels: Ints) -> float:
    """The share of an outcome's rows that the filled cells give away, or the empty ones, by all but never erring."""
    shares = [0.0]
    for side in (is_empty, ~is_empty) if _FEWEST <= is_empty.sum() <= len(labels) - _FEWEST else ():
        others = labels != np.bincount(labels[side]).argmax()
        if (
            others[side].mean() <= others[~side].mean() / 20
            and bdtr(others[side].sum(), side.sum(), others.mean()) < 1e-6
        ):
            shares.append(side[~others].mean())
    return max(shares)


def _strength(cells: pd.Series, labels: Labels) -> float:
    """The balanced accuracy of answering from this column alone, in too few bins to fit chance."""
    sizes = np.bincount(labels)
    if (sizes >= _FEWEST).sum() < 2:
        return 0
    cells, labels = cells[sizes[labels] >= _FEWEST], labels[sizes[labels] >= _FEWEST]
    most = min(32, int(sizes[labels].min()) // 5)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = cells.cat.codes.to_numpy() + 1
        bins = np.minimum(np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes], most + len(sizes))
    else:
        values = cells.fillna(np.inf).to_numpy()
        lowest = [values[labels == code].min() for code in np.flatnonzero(sizes >= _FEWEST)]
        bins = np.searchsorted(np.sort([*lowest, *np.sort(values)[:: 1 + len(values) // most]]), values, side="right")
    counts = np.bincount(bins * len(sizes) + labels, minlength=(bins.max() + 1) * len(sizes)).reshape(-1, len(sizes))
    return float((counts / np.maximum(sizes, 1)).max(axis=1).sum() / (sizes >= _FEWEST).sum())


def _odd_names(table: Table, sites: dict[str, Ints]) -> Iterator[str]:
    has = pd.DataFrame({site: table.features.iloc[own[:_LOOKED_AT]].notna().any() for site, own in sites.items()})
    for site, own in has.items() if len(table.files) > 1 else ():
        odd, lacking = has.index[own & (has.sum(axis=1) == 1)], has.index[~own & (has.mean(axis=1) >= 0.5)]
        if len(odd) and len(lacking):
            yield (
                f"{site} has no {listing(lacking)}, and it alone has {listing(odd)}. "
                "Where two names mean one column, join them with --rename OLD=NEW."
            )


def _contrary_labels(table: Table, sites: dict[str, Ints]) -> list[str]:
    """The site whose labels a ridge model of the others gets wrong more often than chance, if any."""
    sites = {site: own[: max(2 * _FEWEST, 4 * _LOOKED_AT // len(sites))] for site, own in sites.items()}
    encode, pairs = table.encoder(np.concatenate(list(sites.values()))), {}
    for site, own in sites.items():
        x, y = encode(table.features.iloc[own])[:, :_WIDEST], table.labels[own]
        y = np.eye(len(table.classes))[y] if table.classes else y[:, None]
        pairs[site] = x - x.mean(axis=0), y - y.mean(axis=0)
    gram, moments = (sum(pair[0].T @ pair[side] for pair in pairs.values()) for side in (0, 1))
    agreement = {}
    for site, (x, y) in pairs.items():
        products = (x @ np.linalg.solve(gram - x.T @ x + 10 * np.eye(x.shape[1]), moments - x.T @ y) * y).sum(axis=1)
        agreement[site] = products.sum() / (np.linalg.norm(products) or 1)
    worst = min(agreement, key=agreement.__getitem__)
    caution = f"In {worst}, {table.label} runs against what the other sites' rows teach. Check how it is coded there."
    return [caution] if agreement[worst] < -4 else []
