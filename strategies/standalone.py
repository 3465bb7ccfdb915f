"""The baseline that every other strategy is measured against."""

from fedfair import Add, Decision, Round, Strategy


class Standalone(Strategy):
    """Nobody collaborates: each client keeps its own update."""

    def decide(self, round_: Round) -> Decision:
        return Decision(dict(zip(round_.clients, map(Add, round_.updates), strict=True)), shares=0.0)
