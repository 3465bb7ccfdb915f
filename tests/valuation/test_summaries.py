import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

from fedfair.valuation.summaries import Summary, discriminant, principal_axes, ridge, with_ones

RNG = np.random.default_rng(0)
X, CLASSES = RNG.normal(size=(300, 4)) + 2, RNG.choice(3, 300, p=[0.6, 0.3, 0.1])


def summed(targets):
    """Two members' summaries, added."""
    return Summary(*map(np.add, Summary.of(X[:70], targets[:70]), Summary.of(X[70:], targets[70:]), strict=True))


def test_summaries_give_the_ridge_model_of_the_pooled_rows():
    y = X @ [1, 2, 0, -1] + RNG.normal(size=300)
    np.testing.assert_allclose(with_ones(X) @ ridge(summed(y[:, None]), 5)[:, 0], Ridge(5).fit(X, y).predict(X))


def test_summaries_give_the_discriminant_of_the_pooled_rows_which_never_names_an_absent_class():
    logits = with_ones(X) @ discriminant(summed(np.eye(4)[CLASSES]), 1e-9)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(X, CLASSES).decision_function(X)
    np.testing.assert_allclose(np.diff(logits[:, :3]), np.diff(theirs), atol=1e-6)
    assert (logits.argmax(axis=1) < 3).all()


def test_the_principal_axes_keep_what_varies():
    features = RNG.normal(size=(500, 3)) @ RNG.normal(size=(3, 60)) + 0.01 * RNG.normal(size=(500, 60))
    reduced = with_ones(features) @ principal_axes(features, 3)
    assert np.abs(reduced @ np.linalg.lstsq(reduced, features)[0] - features).max() < 0.06
