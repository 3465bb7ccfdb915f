"""A treatment's average effect, by least squares in each arm. A coalition is worth minus the KL divergence of its
estimate from everyone's, and a reward is a blurred estimate (Qiao et al., ICML 2023). The standard error is fedfair's
own. The effect is causal only if the columns hold all that sways both the treatment and the outcome."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, ndtr, ndtri

from fedfair.data.tables.spelling import find_column, listing
from fedfair.data.tables.values import Finder
from fedfair.errors import InputError
from fedfair.metrics.intervals import Z
from fedfair.sharing.parties import Data, Shared, account, check_parties, draws, encoded, read_labelled
from fedfair.sharing.settings import ShareSettings
from fedfair.valuation.games import Game
from fedfair.valuation.targets import Standing
from fedfair.vectors import Bools, Floats

TAKES = {"promise", "rho", "treatment", "treated", "error"}
MOST_PARTIES = 100
_MOST_RHO = 0.2
_SPARE_ROWS = 3


def arm_sums(x: Floats, y: Floats, is_treated: Bools) -> Floats:
    """For the untreated and the treated: the products of (x, y) with itself. x begins with a 1."""
    rows = np.column_stack([x, y]).astype(float)
    arms = rows[~is_treated], rows[is_treated]
    return np.array([arm.T @ arm for arm in arms])


def estimates(sums: Floats, error: str = "sound") -> tuple[Floats, Floats]:
    """The effect and its standard error, for each of a stack of `arm_sums`. NaN where an arm has too few rows."""
    grams, moments, counts = sums[..., :-1, :-1], sums[..., :-1, -1:], sums[..., 0, 0]
    inverses = np.linalg.pinv(grams, hermitian=True, rtol=1e-9)
    fitted, spare = inverses @ moments, counts - np.trace(inverses @ grams, axis1=-2, axis2=-1).round()
    rows = np.where(spare.min(axis=1) >= _SPARE_ROWS, counts.sum(axis=1), np.nan)
    second = grams.sum(axis=1) / rows[:, None, None]
    mean, gaps = second[:, 0], (fitted[:, 1] - fitted[:, 0])[..., 0]

    def spread(slopes: Floats) -> Floats:
        return np.asarray(np.einsum("ci,cij,cj->c", slopes, second, slopes) - (mean * slopes).sum(axis=1) ** 2)

    if error == "authors":
        variances = (spread(fitted[:, 0, :, 0]) + spread(fitted[:, 1, :, 0])) / rows
    else:
        noises = (sums[..., -1, -1] - (fitted * moments).sum(axis=(-2, -1))) / np.maximum(spare, 1)
        variances = np.einsum("ca,ci,caij,cj->c", noises, mean, inverses, mean) + spread(gaps) / rows
    return (mean * gaps).sum(axis=1), np.sqrt(np.maximum(variances, 1e-20))


def worth(effect: Any, error: Any, pooled: tuple[float, float]) -> Any:
    """Minus the KL divergence of N(effect, error²) from the pooled estimate's."""
    return 0.5 - np.log(pooled[1] / error) - (error**2 + (effect - pooled[0]) ** 2) / (2 * pooled[1] ** 2)


def blurred(target: float, lowest: float, pooled: tuple[float, float], rng: np.random.Generator) -> tuple[float, float]:
    """An estimate of the pooled one's sign, and an error no smaller than its, that together are worth `target`."""
    (effect, error), reach = pooled, np.sqrt(max(0, -2 * target))
    if reach < 1e-6:
        return pooled
    deviation, to_zero = 2 * np.sqrt(target / lowest), abs(effect) / error
    away = deviation * ndtri(rng.uniform(*ndtr(np.array([-min(reach, to_zero), reach]) / deviation)))
    level = max(1, 1 + reach**2 - away**2)
    widening = brentq(lambda square: square - np.log(square) - level, 1, 2 * level + 1)
    return effect + np.copysign(error, effect) * away, error * np.sqrt(widening)


def share(data: Data, settings: ShareSettings) -> Shared:
    if settings.treatment is None:
        raise InputError("Say which column holds the treatment with --treatment.")
    table, y, owned = read_labelled(
        data, settings.model_copy(update={"categories": (*settings.categories, settings.treatment)})
    )
    check_parties(len(owned), MOST_PARTIES)
    arms = table.features[column := find_column(settings.treatment, table.features.columns, "treatment")]
    treated = Finder(values := tuple(arms.cat.categories)).get(settings.treated or "yes")
    if len(values) != 2 or treated < 0:
        raise InputError(f"{column} must have two values, and has {listing(values)}. Name the treated with --treated.")
    x, codes = encoded(table.features.drop(columns=column), for_regression=True)[0], arms.cat.codes.to_numpy()
    owned = [own[codes[own] >= 0] for own in owned]
    y = y - y.mean()
    sums = np.array([arm_sums(x[own], y[own], codes[own] == treated) for own in owned])
    [effect], [error] = estimates(sums.sum(axis=0)[None], settings.error)
    pooled = float(effect), float(error)
    if np.isnan(effect):
        raise InputError(f"An arm of {column} has too few rows for {x.shape[1] - 1} features. Add rows, or use --drop.")

    def worths(coalitions: Bools) -> Floats:
        parts = np.array_split(coalitions, 1 + len(coalitions) // 256)
        return np.concatenate(
            [worth(*estimates(np.tensordot(part, sums, 1), settings.error), pooled) for part in parts]
        )

    own_effects, own_errors = estimates(sums, settings.error)
    alone = worth(own_effects, own_errors, pooled)
    # Nobody, and whoever cannot estimate at all, is worth what the worst party is.
    lowest = min(-1e-9, np.nanmin(alone)) if np.isfinite(alone).any() else -1.0
    game = Game(len(owned), lambda coalitions: np.nan_to_num(worths(coalitions), nan=lowest))
    standing, rng = Standing.of(game, draws(settings, "coalitions")), draws(settings, "blur", is_secret=True)
    rho = min(_MOST_RHO, standing.largest_rho(settings.promise or "rational")) if settings.rho is None else settings.rho
    targets = standing.targets(rho)
    given = np.array(
        [
            own if target + lowest <= floor + 1e-9 else blurred(target + lowest, lowest, pooled, rng)
            for own, floor, target in zip(zip(own_effects, own_errors, strict=True), alone, targets, strict=True)
        ]
    )
    rewards = worth(given[:, 0], given[:, 1], pooled) - lowest
    clients = account(list(table.site_names), standing, targets, rewards)
    clients = clients.assign(effect_alone=own_effects, error_alone=own_errors, effect=given[:, 0], error=given[:, 1])
    findings = [
        f"With {column} {values[treated]}, {table.label} changes by {effect:+.4g} on average "
        f"(95% interval {effect - Z * error:+.4g} to {effect + Z * error:+.4g}).",
        "A lesser reward is blurred on purpose, so its error gives no confidence interval.",
    ]
    cautions, ranks = (
        list(table.cautions),
        np.linalg.matrix_rank(sums.sum(axis=0)[:, :-1, :-1], hermitian=True, rtol=1e-9),
    )
    if table.dependence.people is not None:
        cautions.append("Rows share an id, and the error takes them for independent. Give one row for each person.")
    if ranks[0] != ranks[1]:
        cautions.append("Some kind of row occurs in one arm only, so its effect is a guess. Leave those rows out.")
    notes = [
        *table.notes,
        *([f"Left out {lacking:,} rows with no {column}."] if (lacking := (codes < 0).sum()) else []),
    ]
    figures = {"effect": effect, "error": error, "rho": rho, "conditions": standing.conditions(rewards)}
    files = [pd.DataFrame([own], columns=["effect", "error"]) for own in given]
    return Shared(clients, files, findings, figures, cautions=cautions, notes=notes)


def example(rng: np.random.Generator) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Three hospitals. The drug takes off 2 days, but the sicker get it more often."""
    hospitals = {}
    for name, rows in (("large", 600), ("middling", 200), ("small", 60)):
        age, severity = rng.normal(60, 12, rows).round(), rng.normal(size=rows).round(2)
        drug = rng.random(rows) < expit(severity)
        days = (12 + 0.05 * age + 2 * severity - 2 * drug + rng.normal(0, 2, rows)).round(1)
        hospitals[name] = pd.DataFrame(
            {"age": age, "severity": severity, "drug": np.where(drug, "yes", "no"), "days": days}
        )
    return hospitals, {"label": "days", "treatment": "drug"}
