"""The model whose held-out figures show what a purchase buys: the logistic one, or a user's estimator."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from fedfair import plugins
from fedfair.acquisition.problem import Purchase
from fedfair.acquisition.study import Study
from fedfair.errors import InputError, described
from fedfair.randomness import generator
from fedfair.vectors import Floats

Evidence = Callable[[int], Floats]
"""The held-out rows' chances of the favourable label, once so many of a purchase's rows are trained on."""


def evidence_for(study: Study, purchase: Purchase) -> tuple[str, Evidence]:
    """The model's name, and its evidence."""
    problem = study.problem
    if study.settings.estimator:
        found = plugins.load("estimator", study.settings.estimator)
        estimator = found if hasattr(found, "fit") and not isinstance(found, type) else _made(found)
        return type(estimator).__name__, lambda count: _refitted(estimator, study, purchase, count)
    models = [problem.model]

    def logistic(count: int) -> Floats:
        if count:
            models.append(problem.refit(purchase.rows[:count], purchase.appraisal.take(np.arange(count)), models.pop()))
        return models[-1].probabilities(study.held_out.features)

    return "logistic regression", logistic


def _made(found: Any) -> Any:
    if not callable(found) or not hasattr(estimator := found(), "fit"):
        raise InputError("The estimator has no method fit. Give a scikit-learn classifier.")
    return estimator


def _refitted(estimator: Any, study: Study, purchase: Purchase, count: int) -> Floats:
    problem, (_, chances, kept) = study.problem, purchase.appraisal
    # A label that is not known yet is drawn as the first model expects it, and so is whether the row is kept.
    is_kept, is_favourable = generator(study.settings.seed, "unknown labels").random((2, len(kept))) < [kept, chances]
    places = np.flatnonzero(is_kept[:count])
    rows, y = purchase.rows[places], np.append(problem.train.labels, is_favourable[places])
    x: Any = np.vstack([problem.train.features, problem.pool.features[rows]])
    held_out: Any = study.held_out.features
    if hasattr(getattr(estimator, "steps", [(None, None)])[0][1], "transformers"):  # it picks columns by name
        table, bought = study.table.features, study.source.features.iloc[study.candidates[rows]]
        x, held_out = pd.concat([table.iloc[study.train], bought], ignore_index=True), table.iloc[study.held]
    try:
        model = deepcopy(estimator).fit(x, y)
        found = model.predict_proba(held_out)[:, 1] if hasattr(model, "predict_proba") else model.predict(held_out)
    except Exception as error:  # a user's estimator may raise anything
        raise InputError(f"The estimator {type(estimator).__name__} failed: {described(error)}.") from error
    return np.asarray(found, dtype=float)
