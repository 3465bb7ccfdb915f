import numpy as np
import pytest

from fedfair import Round
from fedfair.config.run import RunConfig
from fedfair.federation import Federation


@pytest.fixture
def tiny():
    """`tiny(Strategy, clients, size, ...)` makes a strategy for a model of one tensor of zeros."""

    def make(kind, clients, size, rounds=10, seed=0, **options):
        config = RunConfig(clients=clients, rounds=rounds, lr_decay=0.5, seed=seed)
        names = [str(client) for client in range(clients)]
        return kind(Federation(config, names, np.zeros(size, np.float32), [(size,)], None), kind.Options(**options))

    return make


@pytest.fixture
def decide():
    """`decide(strategy, number, updates, sizes)` plays the rule on the selected clients' rows."""

    def play(strategy, number, updates, sizes=None):
        clients = np.sort(list(strategy.select(number)))
        sizes = np.ones(len(updates), int) if sizes is None else np.array(sizes)
        return strategy.decide(Round(number, clients, np.array(updates, np.float32)[clients], sizes[clients]))

    return play
