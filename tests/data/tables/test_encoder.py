import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fedfair.data.tables import Encoder
from fedfair.data.tables.encoder import MOST_SHARED_VALUES, MOST_VALUES


def test_agrees_with_scikit_learn_fitted_on_the_same_rows(loans, load):
    table = load(loans[["age", "income", "city", "approved"]])
    numbers, cities = loans[["age", "income"]], loans[["city"]]
    scaled = StandardScaler().fit(numbers[:30]).transform(numbers)
    one_hot = OneHotEncoder(sparse_output=False).fit(cities[:30]).transform(cities)
    matrix = table.encoder(np.arange(30))(table.features)
    assert matrix.dtype == np.float32
    np.testing.assert_allclose(matrix, np.hstack([scaled, one_hot]), atol=1e-6)


def test_missing_rare_unseen_and_constant():
    features = pd.DataFrame(
        {
            "x": [1, 3, np.nan, 1, 3, 1e90],
            "flat": [5, 5, 5, 5, 5, 9.0],
            "kind": pd.Categorical(["a", "a", "once", None, "a", "unseen"]),
        }
    )
    encoder = Encoder(features, np.arange(5))
    assert encoder.names == ("x", "x is missing", "flat", "kind=a", "kind is rare", "kind is missing")
    assert encoder(features)[[0, 2, 3, 5]].tolist() == [
        [-1, 0, 0, 1, 0, 0],
        [0, 1, 0, 0, 1, 0],
        [-1, 0, 0, 0, 0, 1],
        [100, 0, 0, 0, 1, 0],
    ]


def test_the_width_is_bounded():
    values = pd.Categorical([f"v{each % 300}" for each in range(600)])
    assert len(Encoder(pd.DataFrame({"a": values}), np.arange(600)).names) == MOST_VALUES + 1
    features = pd.DataFrame({f"c{each}": values for each in range(20)})
    matrix = Encoder(features, np.arange(600))(features)
    assert matrix.shape[1] == MOST_SHARED_VALUES + 20
    assert set(matrix.sum(axis=1)) == {20}
