"""pyDVL's exact Shapley values of sites, with scikit-learn. Its older NumPy needs an environment of its own."""

import json
import sys
from time import perf_counter

import numpy as np
from joblib import parallel_config
from pydvl.utils.caching import InMemoryCacheBackend
from pydvl.valuation import (
    Dataset,
    DeterministicUniformSampler,
    GroupedDataset,
    ModelUtility,
    NoStopping,
    ShapleyValuation,
    SupervisedScorer,
)
from sklearn.linear_model import LogisticRegression


def main(path: str, jobs: int) -> None:
    rows = np.load(path)
    scorer = SupervisedScorer("accuracy", Dataset(rows["held_x"], rows["held_y"]), default=float(rows["chance"]))
    sites = GroupedDataset(rows["x"], rows["y"], data_groups=rows["sites"])
    began = perf_counter()
    utility = ModelUtility(LogisticRegression(), scorer, cache_backend=InMemoryCacheBackend() if jobs == 1 else None)
    valuation = ShapleyValuation(utility, DeterministicUniformSampler(batch_size=32), NoStopping())
    with parallel_config(n_jobs=jobs):
        result = valuation.fit(sites).result
    print(json.dumps({"seconds": perf_counter() - began, "values": result.values[np.argsort(result.indices)].tolist()}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
