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


def _picks_by_name(estimator: Any) -> bool:
    first = getattr(estimator, "steps", [(None, estimator)])[0][1]
    categories = getattr(first, "categorical_features", None)
    return hasattr(first, "transformers") or (categories is not None and not isinstance(categories, str))


def _refitted(estimator: Any, study: Study, purchase: Purchase, count: int) -> Floats:
    problem, (_, chances, kept) = study.problem, purchase.appraisal
    # A label that is not known yet is drawn as the first model expects it, and so is whether the row is kept.
    is_kept, is_favourable = generator(study.settings.seed, "unknown labels").random((2, len(kept))) < [kept, chances]
    places = np.flatnonzero(is_kept[:count])
    rows, y = purchase.rows[places], np.append(problem.train.labels, is_favourable[places])
    x: Any = np.vstack([problem.train.features, problem.pool.features[rows]])
    held_out: Any = study.held_out.features
    given = "an array of standardised and one-hot columns"
    if _picks_by_name(estimator):
        given = (
            f"the columns {', '.join(study.table.features.columns)}; --keep brings back any that was taken for a leak"
        )
        table, bought = study.table.features, study.source.features.iloc[study.candidates[rows]]
        x, held_out = pd.concat([table.iloc[study.train], bought], ignore_index=True), table.iloc[study.held]
    try:
        model = deepcopy(estimator).fit(x, y)
        found = model.predict_proba(held_out)[:, 1] if hasattr(model, "predict_proba") else model.predict(held_out)
    except Exception as error:  # a user's estimator may raise anything
        raise InputError(
            f"The estimator {type(estimator).__name__} failed: {described(error)}. It got {given}."
        ) from error
    return np.asarray(found, dtype=float)
