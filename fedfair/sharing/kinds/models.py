"""What each vendor's classifier is worth on your labelled rows. By default a coalition is worth the log loss that its
averaged probabilities save, which is fedfair's own game. The published one (Xu et al., NeurIPS 2023) measures how far
Dirichlet fits of the probabilities lie from a reference, and so punishes a model that is surer than that."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import digamma, gammaln, polygamma, softmax

from fedfair.data.tables.columns import read_measures
from fedfair.data.tables.folder import read_sites, site_name
from fedfair.data.tables.numbers import read_numbers
from fedfair.data.tables.source import Source
from fedfair.data.tables.spelling import MISSING, listing, match_column, value_key, words_of
from fedfair.data.tables.values import Values, read_values
from fedfair.errors import InputError
from fedfair.sharing.parties import Data, Shared, check_parties, draws
from fedfair.sharing.payment import split_payment
from fedfair.sharing.settings import ShareSettings
from fedfair.valuation.games import Game
from fedfair.valuation.solutions import MOST_PLAYERS, solve_game
from fedfair.vectors import Bools, Floats, Ints

TAKES = {"game", "pay"}
_FLOOR, _FEWEST_ROWS = 1e-4, 5


def fit_dirichlet(probabilities: Floats) -> Floats:
    """The most likely parameters, by Newton's method (Minka, 2000); or 1/K each, if the rows cannot tell."""
    classes, logs = probabilities.shape[1], np.log(probabilities).mean(axis=0) if len(probabilities) else 0
    if len(probabilities) < _FEWEST_ROWS or np.ptp(probabilities, axis=0).max() < 1e-9:
        return np.full(classes, 1 / classes)
    mean = probabilities.mean(axis=0)
    alphas: Floats = mean * (classes - 1) / 2 / (mean @ (np.log(mean) - logs))
    for _ in range(100):
        slopes, curves = digamma(float(alphas.sum())) - digamma(alphas) + logs, polygamma(1, alphas)
        shared = (slopes / curves).sum() / ((1 / curves).sum() - 1 / polygamma(1, alphas.sum()))
        alphas, before = np.maximum(alphas + (slopes - shared) / curves, alphas / 10), alphas
        if np.allclose(alphas, before, rtol=1e-9):
            break
    return alphas


def distance(first: Floats, second: Floats, kind: str) -> Floats:
    """Chernoff's, or Hellinger's, between Dirichlet distributions along the last axis."""
    first_beta, second_beta, middle = (
        gammaln(a).sum(-1) - gammaln(a.sum(-1)) for a in (first, second, (first + second) / 2)
    )
    chernoff = np.maximum((first_beta + second_beta) / 2 - middle, 0)
    return np.asarray(chernoff if kind == "chernoff" else np.sqrt(-2 * np.expm1(-chernoff)))


def log_loss_game(probabilities: Floats, labels: Ints) -> Callable[[Bools], Floats]:
    """Nobody's model answers with the classes' shares."""
    right = probabilities[:, np.arange(len(labels)), labels].astype(np.float32)
    guess = np.log(np.bincount(labels)[labels] / len(labels)).mean()

    def worths(coalitions: Bools) -> Floats:
        sizes = coalitions.sum(axis=1)
        parts = np.array_split((coalitions / np.maximum(sizes, 1)[:, None]).astype(np.float32), 1 + len(sizes) // 32)
        logs = np.concatenate([np.log((part @ right).clip(1e-30)).mean(axis=1, dtype=float) for part in parts])
        return np.where(sizes > 0, logs - guess, 0)

    return worths


def dirichlet_game(
    probabilities: Floats, labels: Ints, kind: str, rng: np.random.Generator
) -> Callable[[Bools], Floats]:
    """A coalition's parameters for each true class are the sum of its members'."""
    noisy = np.eye(probabilities.shape[2])[labels] + rng.uniform(0, 0.05, probabilities.shape[1:])
    fits = np.array(
        [
            [fit_dirichlet(own[labels == code]) for code in np.unique(labels)]
            for own in (*probabilities, _floored(noisy))
        ]
    )

    def worths(coalitions: Bools) -> Floats:
        return np.array(
            [-distance(fits[:-1][own].sum(axis=0), fits[-1], kind).mean() if own.any() else 0 for own in coalitions]
        )

    return worths


def share(data: Data, settings: ShareSettings) -> Shared:
    if (game := settings.game or "log-loss") not in ("log-loss", "hellinger", "chernoff") or settings.label is None:
        raise InputError(
            "models needs --label, the column of true classes; its games are log-loss, hellinger and chernoff."
        )
    notes: list[str] = []
    truth, files = _truth(read_sites(data, settings, [settings.label], notes), settings.label)
    check_parties(len(files), MOST_PLAYERS)
    known, names = truth.codes >= 0, [site_name(file.name) for file in files]
    probabilities, labels = (
        np.array([_probabilities(file, truth, settings)[known] for file in files]),
        truth.codes[known],
    )
    if game == "log-loss":
        worths = log_loss_game(probabilities, labels)
    else:
        worths = dirichlet_game(probabilities, labels, game, draws(settings, "reference"))
    alone, solved = (
        worths(np.eye(len(files), dtype=bool)),
        solve_game(Game(len(files), worths), seed=settings.seed or 0),
    )
    values = solved.values - (0 if game == "log-loss" else alone / len(files))  # the authors drop joining nobody
    earned = np.maximum(values, 0)
    shares = earned / earned.sum() if earned.any() else np.full(len(files), np.nan)
    clients = pd.DataFrame({"client": names, "value": values, "error": solved.errors, "alone": alone, "reward": earned})
    clients = clients.assign(share=shares, accuracy=(probabilities.argmax(axis=2) == labels).mean(axis=1))
    if settings.pay is not None:
        clients["pay"] = split_payment(settings.pay, shares) if earned.any() else 0.0
    best, surest = (clients.iloc[clients[key].argmax()] for key in ("value", "accuracy"))
    findings = [
        f"{best['client']} is worth the most. {surest['client']} is the most accurate, at {surest['accuracy']:.1%}."
    ]
    cautions = [] if earned.any() else ["No model is worth more than nothing, so nothing is paid."]
    return Shared(
        clients, [clients[place : place + 1] for place in range(len(files))], findings, {}, {}, cautions, notes
    )


def _truth(files: list[Source], label: str) -> tuple[Values, list[Source]]:
    """The labels, which one file at least must have; and the vendors' files."""
    told = [
        (file, read_values(file.frame[name])) for file in files if (name := match_column(label, file.frame.columns))
    ]
    if not told or len(told[0][1].names) < 2:
        raise InputError(f"No file has a column {label} with two or more classes. Add one, or a file with it alone.")
    first, truth = told[0]
    for file, own in [*told, *((file, truth) for file in files)]:
        if len(file.frame) != len(truth.codes) or (own.codes_among(truth.names) != truth.codes).any():
            raise InputError(f"{file.name} and {first.name} are not about the same rows, in the same order.")
    # The labels' own file has them and no probabilities.
    return truth, [file for file in files if not any(file is each for each, _ in told) or _fractions(file, label)]


def _fractions(file: Source, label: str) -> list[str]:
    """The columns that could be probabilities."""
    names = [name for name in file.frame.columns if not match_column(name, [label, "prediction"])]
    numbers = {name: read_numbers(file, name, MISSING, strict=False).values for name in names}
    return [name for name, own in numbers.items() if ((own >= 0) & (own <= 1 + 1e-6)).mean() > 0.9]


def _probabilities(file: Source, truth: Values, settings: ShareSettings) -> Floats:
    """By the columns that are named for the classes, as in "probability cat"; or else in the classes' order."""
    columns = [name for name in _fractions(file, settings.label or "") if not match_column(name, settings.drop)]
    named = [
        [c for c in columns if f" {value_key(words_of(c))}".endswith(f" {words_of(name)}")] for name in truth.names
    ]
    if all(named):
        columns = [min(own, key=len) for own in named]
    found = np.transpose([read_measures(file, name, "number", settings).values for name in columns])
    if len(columns) == 1 and len(truth.names) == 2:
        found = np.hstack([1 - found, found])[:, :: -1 if named[0] else 1]
    if found.shape[1:] != (len(truth.names),) or not (np.abs(found.sum(axis=1) - 1) < 0.05).all():
        raise InputError(
            f"{file.name} needs a column of probabilities for each of {listing(truth.names)}, which sum to 1."
        )
    return _floored(found)


def _floored(probabilities: Floats) -> Floats:
    floored = np.maximum(probabilities, _FLOOR)
    return np.asarray(floored / floored.sum(axis=1, keepdims=True))


def example(rng: np.random.Generator) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Three vendors, of whom one guesses."""
    classes, labels = np.array(["bird", "cat", "dog"]), rng.integers(3, size=500)
    vendors = {
        name: pd.DataFrame(softmax(skill * np.eye(3)[labels] + rng.normal(size=(500, 3)), axis=1), columns=classes)
        for name, skill in (("keen", 3), ("fair", 1.5), ("blind", 0))
    }
    return vendors | {"labels": pd.DataFrame({"animal": classes[labels]})}, {"label": "animal"}
