"""The usual upper reference: no federation, and all data in one place."""

from collections.abc import Iterable

from fedfair import Add, Decision, InputError, Round, Strategy


class Central(Strategy):
    """One model trains on everyone's data, and everyone gets it."""

    pools_data = True

    def setup(self) -> None:
        if self.federation.config.mix:
            raise InputError("central trains in one place, so its clients cannot differ in kind. Leave out mix.")

    def select(self, number: int) -> Iterable[int]:
        return [0]

    def decide(self, round_: Round) -> Decision:
        return Decision(dict.fromkeys(range(self.clients), Add(round_.updates[0])), shares=1.0)
