"""Synthetic rows as rewards. Rows are worth minus their squared maximum mean discrepancy from all real and synthetic
rows, but for a constant. Each party draws synthetic rows until its own reach its target (Tay et al., AAAI 2022).
Synthetic rows give no privacy."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq, linprog

from fedfair.data.tables import Encoder
from fedfair.data.tables.encoder import Scale
from fedfair.errors import InputError
from fedfair.sharing.parties import Data, Shared, account, check_parties, draws, encoded, read_points
from fedfair.sharing.settings import ShareSettings
from fedfair.valuation.games import Game
from fedfair.valuation.targets import Standing
from fedfair.vectors import Bools, Floats, Ints

TAKES = {"promise", "rho", "candidates", "beta"}
MOST_PARTIES, MOST_CANDIDATES = 30, 100_000
_MADE, _LOOKED_AT, _FOR_LENGTH = 10_000, 12_000, 5_000
"""Candidates; and the real rows, or the candidates, that stand for all in the game, and in finding the length."""
_ALIKE_SPREADS = 4
_STEPS = 200


def kernel(first: Floats, second: Floats) -> Floats:
    """exp(−|x − y|²/2), for rows that are divided by the length already."""
    products: Floats = first @ second.T
    products -= np.square(first).sum(axis=1)[:, None] / 2
    products -= np.square(second).sum(axis=1) / 2
    return np.exp(products.clip(-80, 0, out=products), out=products)


def kernel_means(rows: Floats, others: Floats) -> Floats:
    """Each row's mean kernel with `others`."""
    parts = np.array_split(rows, 1 + len(rows) * len(others) // 2**18)
    return np.concatenate([kernel(part, others).mean(axis=1) for part in parts], dtype=float)


def sampled(parties: list[Floats], most: int, rng: np.random.Generator) -> list[Floats]:
    return [rng.permutation(rows)[: most // len(parties)] for rows in parties]


def length_for(parties: list[Floats], candidates: Floats, rng: np.random.Generator) -> float:
    """The shortest length at which no party alone is worth less than 0."""
    sizes = np.array([*map(len, parties), len(candidates)])
    samples = [*sampled(parties, _FOR_LENGTH, rng), *sampled([candidates], _FOR_LENGTH, rng)]

    def least(power: float) -> float:
        scaled = [rows / np.float32(np.exp(power)) for rows in samples]
        means = np.array([[kernel_means(own, rows).mean() for rows in scaled] for own in scaled[:-1]])
        return float((2 * means @ sizes / sizes.sum() - means.diagonal()).min())

    return 0.01 if least(np.log(0.01)) >= 0 else float(np.exp(brentq(least, np.log(0.01), np.log(1_000), xtol=1e-3)))


def top_and_rho(standing: Standing, ceilings: Floats, settings: ShareSettings) -> tuple[float, float]:
    """The highest top, and then ρ, at which every target lies between the party's floor and what it can reach."""
    counts = (standing.shares > 0) & (ceilings > 0)
    slopes = np.column_stack([np.ones(counts.sum()), np.log(standing.shares[counts])])
    rhos = (0, 1) if settings.rho is None else (settings.rho, settings.rho)
    for floors in (standing.floors(settings.promise or "stable"), standing.alone, 0 * ceilings):
        limits = np.log(np.maximum([ceilings[counts], floors[counts]], 1e-7)) * [[1], [-1]]
        found = linprog([-1, -0.001], np.vstack([slopes, -slopes]), limits.ravel(), bounds=[(None, None), rhos])
        if found.x is not None:
            return float(np.exp(found.x[0])), float(found.x[1])
    return 0, 1


def drawn(
    candidates: Floats,
    to_all: Floats,
    to_own: Floats,
    own: Floats,
    target: float,
    beta: float,
    rng: np.random.Generator,
) -> tuple[Ints, float]:
    """The candidates that take a party to `target`, or as near as they can; and its worth with them.

    `own` is its count, its rows' summed mean kernel with all rows, and their kernel sum among themselves. `to_all` is
    each candidate's mean kernel with all rows, and `to_own` its kernel sum with the party's.
    """
    (count, along, within), to_own = own, to_own.copy()
    chosen, best, kept = np.zeros(0, int), 2 * along / count - within / count**2, 0
    while best < target and len(chosen) < len(candidates) and len(chosen) - kept <= len(candidates) / 10:
        gains = 2 * to_all / (count + 1) - 2 * to_own / (count + 1) ** 2
        keys = beta * gains / (np.ptp(np.delete(gains, chosen)) or 1) + rng.gumbel(size=len(gains))
        keys[chosen] = -np.inf
        # Several at once, while they are so few beside the party's rows that they hardly change each other's gain.
        batch = np.argsort(-keys)[: min(1 + int(count) // _STEPS, len(candidates) - len(chosen))]
        among = np.tril(kernel(candidates[batch], candidates[batch]), -1).sum(axis=1)
        counts, alongs = count + 1 + np.arange(len(batch)), along + to_all[batch].cumsum()
        withins = within + (2 * to_own[batch] + 2 * among + 1).cumsum()
        worths = 2 * alongs / counts - withins / counts**2
        if worths.max() > best:
            last = int(np.argmax(worths >= min(target, worths.max())))
            best, kept = worths[last], len(chosen) + last + 1
        to_own += len(batch) * kernel_means(candidates, candidates[batch])
        chosen, count, along, within = np.append(chosen, batch), counts[-1], alongs[-1], withins[-1]
    return chosen[:kept], float(best)


def made_up(features: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Rows from a mixture of Gaussians, within the range of each column, and whole where it is."""
    from sklearn.mixture import GaussianMixture

    real = features.iloc[rng.permutation(len(features))[:_LOOKED_AT]]
    x, encoder, names = encoded(real)
    components = int(np.clip(len(x) // (20 * len(names)), 1, 20))  # too few to remember a row
    mixture = GaussianMixture(components, reg_covar=1e-4, tol=1e-2, random_state=rng.integers(2**31)).fit(
        x.astype(float)
    )
    found, rows = pd.DataFrame(rng.permutation(mixture.sample(_MADE)[0]), columns=names), {}
    for part in encoder.parts:
        cells = real[part.column]
        if isinstance(part, Scale):
            values = (found[part.column] * part.deviation + part.mean).clip(cells.min(), cells.max())
            rows[part.column] = values if (cells.dropna() % 1).any() else values.round()
        else:
            codes = found[part.names].to_numpy().argmax(axis=1)
            rows[part.column] = (
                pd.Series([*part.values, None, None]).iloc[codes].reset_index(drop=True).astype(cells.dtype)
            )
    return pd.DataFrame(rows)


def share(data: Data, settings: ShareSettings) -> Shared:
    points, rng = read_points(data, settings, [], settings.candidates), draws(settings, "synthetic")
    check_parties(count := len(points.names), MOST_PARTIES)
    if settings.candidates:
        features, offered = points.features, points.source.frame.iloc[points.owned[-1]].dropna(axis=1, how="all")
    else:
        features = pd.concat([points.features, offered := made_up(points.features, rng)], ignore_index=True)
        offered = offered.assign(**{name: pd.to_datetime(offered[name], unit="D") for name in points.dates})
    if len(offered) > MOST_CANDIDATES:
        raise InputError(f"There are {len(offered):,} candidates, and the limit is {MOST_CANDIDATES:,}. Use a sample.")
    x = _in_one_space(*encoded(features)[:2])
    x /= (length := length_for([x[own] for own in points.owned[:count]], x[-len(offered) :], rng))
    parties, candidates = [x[own] for own in points.owned[:count]], x[-len(offered) :]
    sizes = np.array([*map(len, parties), len(candidates)])
    samples = [*sampled(parties, _LOOKED_AT, rng), *sampled([candidates], _LOOKED_AT, rng)]
    to_each = np.array([kernel_means(candidates, rows) for rows in samples])
    means = np.array([[kernel_means(own, rows).mean() for rows in samples[:-1]] for own in samples[:-1]])
    means = np.block([[means, to_each[:-1].mean(axis=1)[:, None]], [to_each.mean(axis=1)]])
    along, within = sizes * (means @ sizes) / sizes.sum(), means * np.outer(sizes, sizes)

    def worths(coalitions: Bools) -> Floats:
        """The last of a coalition's members is all the candidates."""
        rows = np.maximum(coalitions @ sizes, 1)
        return np.asarray(2 * (coalitions @ along) / rows - (coalitions @ within * coalitions).sum(axis=1) / rows**2)

    standing = Standing.of(Game(count, lambda coalitions: worths(np.pad(coalitions, ((0, 0), (0, 1))))), rng)
    top, rho = top_and_rho(standing, worths(np.column_stack([np.eye(count), np.ones(count)]) > 0), settings)
    targets, to_all = standing.targets(rho, top), sizes @ to_each / sizes.sum()
    given = [
        drawn(
            candidates,
            to_all,
            sizes[k] * to_each[k],
            np.array([sizes[k], along[k], within[k, k]]),
            target,
            settings.beta,
            rng,
        )
        for k, target in enumerate(targets)
    ]
    rewards, awarded = np.array([worth for _, worth in given]), [len(rows) for rows, _ in given]
    clients = account(points.names, standing, targets, rewards).assign(rows=sizes[:-1], synthetic_rows=awarded)
    findings = [f"Of {len(offered):,} synthetic rows, the parties get from {min(awarded):,} to {max(awarded):,}."]
    conditions = standing.conditions(rewards, tolerance=2 / sizes.min())  # one row moves a worth by about that
    figures = {"rho": rho, "length": length, "conditions": conditions}
    if (sizes > list(map(len, samples))).any():
        points.notes.append(f"Worths are estimated from {sum(map(len, samples)):,} of the {sizes.sum():,} rows.")
    return Shared(clients, [offered.iloc[rows] for rows, _ in given], findings, figures, notes=points.notes)


def _in_one_space(x: Floats, encoder: Encoder) -> Floats:
    """Numbers of like spread, such as an embedding's, keep their proportions. Others stay standardised."""
    spreads = np.array([part.deviation if isinstance(part, Scale) else 0 for part in encoder.parts])
    are_alike = len(spreads) == x.shape[1] and spreads.max() <= _ALIKE_SPREADS * spreads.min()
    return x * (spreads / spreads.mean()).astype(np.float32) if are_alike else x


def example(rng: np.random.Generator) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Three banks, whose customers overlap."""
    banks = {
        name: pd.DataFrame(
            {"age": rng.normal(age, 8, rows).round(), "income": rng.normal(income, 9_000, rows).round(-2)}
        )
        for name, rows, age, income in (
            ("city", 400, 35, 52_000),
            ("coast", 300, 62, 38_000),
            ("plain", 300, 45, 45_000),
        )
    }
    return banks, {}
