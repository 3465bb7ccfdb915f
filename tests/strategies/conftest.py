import numpy as np
import pytest

from fedfair import Round
from fedfair.config.run import RunConfig
from fedfair.federation.round import Federation


@pytest.fixture
def tiny():
    """`tiny(Strategy, clients, size, ...)` makes a strategy for a model of zeros, by default one tensor.

    `score` gives one model's validation score, and `config` holds further settings of the run.
    """

    def make(kind, clients, size, rounds=10, seed=0, score=None, shapes=None, config=None, loss=None, **options):
        def validate(models, rows=None):
            return [float(score(model)) for model in models]

        settings = RunConfig(clients=clients, rounds=rounds, lr_decay=0.5, seed=seed, **(config or {}))
        names = [str(client) for client in range(clients)]
        federation = Federation(
            settings,
            names,
            np.zeros(size, np.float32),
            shapes or [(size,)],
            validate,
            validation_loss=lambda models, rows: list(map(loss, models)),
        )
        return kind(federation, kind.Options(**options))

    return make


@pytest.fixture
def decide():
    """`decide(strategy, number, updates, sizes)` plays the rule on the selected clients' rows."""

    def play(strategy, number, updates, sizes=None, losses=None):
        clients = np.sort(list(strategy.select(number)))
        sizes = np.ones(len(updates), int) if sizes is None else np.array(sizes)
        losses = np.ones(len(updates)) if losses is None else np.array(losses, float)
        rows = np.array(updates, np.float32)[clients]
        return strategy.decide(Round(number, clients, rows, sizes[clients], losses=losses[clients]))

    return play
