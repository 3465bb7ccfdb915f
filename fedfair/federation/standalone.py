"""The baseline that every other strategy is measured against."""

from fedfair.config.run import RunConfig
from fedfair.federation.round import Add, Decision, Round
from fedfair.federation.strategy import Strategy

BASELINE = "standalone"


class Standalone(Strategy):
    """Nobody collaborates: each client trains honestly in every round, and keeps the result."""

    is_baseline = True

    def decide(self, round_: Round) -> Decision:
        return Decision(dict(zip(round_.clients, map(Add, round_.updates), strict=True)), shares=0.0)


def baseline_of(config: RunConfig) -> RunConfig:
    """The run in which the clients of `config` train alone."""
    return config.model_copy(update={"strategy": BASELINE, "variant": ""})
