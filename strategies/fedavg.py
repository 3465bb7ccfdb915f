"""McMahan et al., "Communication-Efficient Learning of Deep Networks from Decentralized Data", AISTATS 2017."""

from fedfair import Add, Decision, Round, Strategy


class FedAvg(Strategy):
    """Everyone gets the size-weighted mean of the updates, and so the same model."""

    def decide(self, round_: Round) -> Decision:
        reward = Add(round_.combined(round_.weights))
        return Decision(dict.fromkeys(range(self.clients), reward), shares=1.0)
