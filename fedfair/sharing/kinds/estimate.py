"""A Bayesian linear regression of everyone's rows. A coalition is worth how far its rows move the prior (Agussurja et
al., ICML 2022), and a reward is the regression with noise on the others' labels (Sim et al., ICML 2020). Under ε,
noisy sums stand in for the rows (Sim et al., NeurIPS 2023), by a closed form of fedfair's own."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from fedfair.data.tables import Encoder
from fedfair.data.tables.encoder import Scale
from fedfair.data.tables.spelling import find_column, listing
from fedfair.errors import InputError
from fedfair.metrics.intervals import Z
from fedfair.privacy.accounting import gaussian_multiplier
from fedfair.sharing.parties import Data, Shared, account, check_parties, draws, encoded, read_labelled
from fedfair.sharing.settings import ShareSettings
from fedfair.valuation.games import Game
from fedfair.valuation.targets import Standing
from fedfair.vectors import Floats

TAKES = {"promise", "rho", "game", "dial", "epsilon", "delta", "bounds", "noise"}
MOST_PARTIES = 100
_PUBLIC_NOISE = 0.4
"""Of half the label's range, where nobody may look at the residuals."""


def posterior(sums: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance, under the prior N(0, I). `sums` is [XᵀX | Xᵀy] over the noise's variance, or a stack."""
    covariance = np.linalg.inv(np.eye(sums.shape[-2]) + sums[..., :-1])
    return (covariance @ sums[..., -1:])[..., 0], covariance


def worth(sums: Floats, game: str = "surprise") -> Floats:
    """The information gain; or the surprise, which is the posterior's KL divergence from the prior."""
    mean, covariance = posterior(sums)
    gain: Floats = -np.linalg.slogdet(covariance)[1] / 2
    moved = np.trace(covariance, axis1=-2, axis2=-1) + np.square(mean).sum(axis=-1) - sums.shape[-2]
    return gain if game == "information" else gain + moved / 2


def plain_sums(x: Floats, y: Floats, owned: list[Any], noise: float | None) -> Floats:
    """Each party's. Its noise is that of its own residuals, if it has the rows to tell."""
    products = np.array([(rows := np.column_stack([x[own], y[own]]).astype(float)).T @ rows for own in owned])

    def variance(each: Floats) -> float:
        fitted, _, rank, _ = np.linalg.lstsq(each[:-1, :-1], each[:-1, -1])
        return max(float(each[-1, -1] - fitted @ each[:-1, -1]) / max(1, each[0, 0] - rank), 1e-6)

    found = [variance(each if each[0, 0] > 3 * len(each) else products.sum(axis=0)) for each in products]
    scaled: Floats = products[:, :-1] / (np.array(found)[:, None, None] if noise is None else noise**2)
    return scaled


def private_sums(
    x: Floats, y: Floats, noise: float, multiplier: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """One party's, from one noisy release, weighed down for that noise; and the XᵀX/σ² that the release suggests."""
    rows, longest = np.column_stack([x, y]).astype(float), 1 + x.shape[1] / 3  # the squared length of a usual row
    rows /= np.sqrt(np.maximum(1, np.square(rows).sum(axis=1) / longest))[:, None]
    deviation = multiplier * np.sqrt(2) * longest  # one row is replaced by another, as the counts are public
    released = np.triu(rows.T @ rows + rng.normal(0, deviation, (rows.shape[1],) * 2))[:-1]
    values, axes = np.linalg.eigh(released[:, :-1], "U")
    gram = axes * np.maximum(values, 0) @ axes.T
    doubt = noise**2 * gram + (deviation**2 * (1 + len(gram)) + 1e-9) * np.eye(len(gram))
    return gram @ np.linalg.solve(doubt, np.column_stack([gram, released[:, -1]])), gram / noise**2


def realised(own: Floats, whole: Floats, target: float, game: str, dial: str, rng: np.random.Generator) -> Floats:
    """Sums that are worth `target`: the party's own, and the others' with noise on their labels; or all, tempered."""
    rest = whole - own
    values, axes = np.linalg.eigh(rest[:, :-1])
    noise = axes @ (np.sqrt(np.maximum(values, 0)) * rng.standard_normal(len(values)))

    def turned(power: float) -> Floats:
        kept = float(np.exp(power))
        if dial == "temper":
            return kept * whole
        return own + kept * rest + np.column_stack([0 * rest[:, :-1], np.sqrt(kept * (1 - kept)) * noise])

    if abs(target - worth(whole, game)) < 1e-9 or target <= worth(own, game) + 1e-9:
        return max((whole, own), key=lambda sums: -abs(float(worth(sums, game)) - target))
    return turned(brentq(lambda power: float(worth(turned(power), game)) - target, -200, 0))


def quotas(information: Floats, counts: Floats) -> Floats:
    """The rows that make each party's determinant of Fisher information equal the leader's. NaN if it is singular."""
    width = information.shape[-1]
    is_regular = np.linalg.matrix_rank(information, hermitian=True, rtol=1e-7) == width
    logs = np.where(is_regular, np.linalg.slogdet(information)[1], np.nan)
    leader = np.nan_to_num(logs, nan=-np.inf).argmax()
    return np.asarray(counts[leader] * np.exp((logs[leader] - logs) / width)).round()


def share(data: Data, settings: ShareSettings) -> Shared:
    if (game := settings.game or "surprise") not in ("surprise", "information"):
        raise InputError(f"estimate takes the game surprise or information, not {game}.")
    table, y, owned = read_labelled(data, settings)
    check_parties(len(owned), MOST_PARTIES)
    x, encoder, columns = encoded(table.features, for_regression=True)
    names, counts, rng = (
        list(table.site_names),
        np.array(list(map(len, owned)), float),
        draws(settings, "", is_secret=True),
    )
    scales = _scales(encoder) | {table.label: (float(y.mean()), float(y.std()))}
    if settings.epsilon:
        scales = _bounds(settings, list(scales), len(owned))
        for place, name in [(place, name) for place, name in enumerate(columns) if name in scales]:
            x[:, place] = ((table.features[name] - scales[name][0]) / scales[name][1]).fillna(0).clip(-1, 1)
    centre, spread = scales[table.label]
    y, noise = (y - centre) / spread, settings.noise and settings.noise / spread
    more: dict[str, Any] = {}
    if settings.epsilon:
        epsilons = more["epsilon"] = np.broadcast_to(settings.epsilon, len(owned))
        sums, exact = map(
            np.array,
            zip(
                *(
                    private_sums(
                        x[own],
                        y[own].clip(-1, 1),
                        noise or _PUBLIC_NOISE,
                        gaussian_multiplier(each, settings.delta),
                        rng,
                    )
                    for own, each in zip(owned, epsilons, strict=True)
                ),
                strict=True,
            ),
        )
        noiseless = np.concatenate([exact, exact @ posterior(sums.sum(axis=0))[0][:, None]], axis=2)
        more["value_without_privacy"] = _standing(noiseless, game, settings).values
    else:
        sums = plain_sums(x, y, owned, noise)
    standing, whole = _standing(sums, game, settings), sums.sum(axis=0)
    rho = standing.largest_rho(settings.promise or "stable") if settings.rho is None else settings.rho
    targets = standing.targets(rho)
    given = np.array(
        [realised(own, whole, each, game, settings.dial, rng) for own, each in zip(sums, targets, strict=True)]
    )
    wanted = quotas(sums[..., :-1] / counts[:, None, None], counts)
    clients = account(names, standing, targets, worth(given, game)).assign(
        rows=counts.astype(int), quota=wanted, **more
    )
    pooled = _coefficients(whole, columns, scales, table.label)
    strongest = pooled.iloc[1 + (pooled["coefficient"] / pooled["error"])[1:].abs().argmax()]
    findings = [
        f"In the pooled regression of {table.label}, the surest term is {strongest['term']}: "
        f"{strongest['coefficient']:.4g} ({strongest['low']:.4g} to {strongest['high']:.4g}).",
        "To count about equally, the parties would send these many rows: "
        + listing(
            (
                f"{n} {q:,.0f}" if q == q else f"{n} unknown, as its columns do not all vary"
                for n, q in zip(names, wanted, strict=True)
            ),
            10,
        )
        + ".",
    ]
    figures: dict[str, Any] = {"rho": rho, "conditions": standing.conditions(worth(given, game))}
    cautions, notes = list(table.cautions), list(table.notes)
    if settings.epsilon:  # what the reader said of the rows is not private
        figures["privacy"], notes = {"epsilon": max(settings.epsilon), "delta": settings.delta}, []
        cautions = (
            [] if settings.seed is None else ["Whoever knows --seed can take the noise off. It is for trials only."]
        )
    rewards = [_coefficients(each, columns, scales, table.label) for each in given]
    return Shared(clients, rewards, findings, figures, {"pooled": pooled}, cautions, notes)


def _standing(sums: Floats, game: str, settings: ShareSettings) -> Standing:
    def utility(coalitions: Any) -> Floats:
        parts = np.array_split(coalitions, 1 + len(coalitions) // 256)
        return np.concatenate([worth(np.tensordot(part, sums, 1), game) for part in parts])

    return Standing.of(Game(len(sums), utility), draws(settings, "coalitions"))


def _scales(encoder: Encoder) -> dict[str, tuple[float, float]]:
    return {part.column: (part.mean, part.deviation or 1) for part in encoder.parts if isinstance(part, Scale)}


def _bounds(settings: ShareSettings, columns: list[str], parties: int) -> dict[str, tuple[float, float]]:
    """Each column's middle, and half its range."""
    if len(settings.epsilon) not in (1, parties):
        raise InputError(f"--epsilon has {len(settings.epsilon)} values for {parties} parties. Give one, or one each.")
    found = {}
    for text in settings.bounds:
        name, _, span = text.rpartition("=")
        low, high = pd.to_numeric(pd.Series(span.partition(":")[::2]), errors="coerce")
        if not low < high < np.inf:
            raise InputError(f"--bounds takes COLUMN=LOW:HIGH, as in age=0:100, and not {text}.")
        found[find_column(name, columns, "bounds")] = (low + high) / 2, (high - low) / 2
    if lacking := [name for name in columns if name not in found]:
        raise InputError(
            f"Scaling by the rows would not be private. Give --bounds COLUMN=LOW:HIGH for {listing(lacking)}."
        )
    return found


def _coefficients(sums: Floats, columns: list[str], scales: dict[str, tuple[float, float]], label: str) -> pd.DataFrame:
    """The posterior in the table's own units."""
    centres, spreads = np.transpose([scales.get(name, (0, 1)) for name in columns])
    unscaling = np.diag(scales[label][1] / spreads)
    unscaling[0] -= centres * unscaling.diagonal()
    mean, covariance = posterior(sums)
    mean, errors = unscaling @ mean, np.sqrt((unscaling @ covariance @ unscaling.T).diagonal())
    mean[0] += scales[label][0]
    return pd.DataFrame(
        {"term": columns, "coefficient": mean, "error": errors, "low": mean - Z * errors, "high": mean + Z * errors}
    )


def example(rng: np.random.Generator) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Three labs, whose instruments differ."""
    labs = {}
    for name, rows, noise in (("precise", 150, 1), ("usual", 400, 2), ("rough", 100, 4)):
        lab = pd.DataFrame({"heat": rng.uniform(20, 90, rows), "hours": rng.uniform(1, 9, rows)})
        labs[name] = lab.assign(grams=5 + 0.2 * lab["heat"] + 1.5 * lab["hours"] + rng.normal(0, noise, rows)).round(2)
    return labs, {"label": "grams", "bounds": "heat=20:90,hours=1:9,grams=0:45"}
