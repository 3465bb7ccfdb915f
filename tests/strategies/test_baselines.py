import numpy as np

from fedfair.strategies.fedavg import FedAvg
from fedfair.strategies.standalone import Standalone


def test_fedavg_gives_everyone_the_size_weighted_mean(tiny, decide):
    decision = decide(tiny(FedAvg, 2, 2), 1, [[4, 0], [0, 8]], sizes=[30, 10])
    np.testing.assert_allclose([decision.rewards[c].change for c in (0, 1)], [[3, 2], [3, 2]])


def test_standalone_gives_each_client_its_own_update(tiny, decide):
    decision = decide(tiny(Standalone, 2, 2), 1, [[4, 0], [0, 8]])
    np.testing.assert_allclose([decision.rewards[c].change for c in (0, 1)], [[4, 0], [0, 8]])
