"""The server's side of a round: whom to ask, which replies to accept, and applying the strategy's rewards."""

from collections.abc import Mapping

import numpy as np

from fedfair.errors import RunError
from fedfair.federation.protocol import ALONE, COMPANION, HELD, Reply, Request
from fedfair.federation.round import Add, Decision, Replace, Round
from fedfair.federation.strategy import Strategy
from fedfair.npy import frozen
from fedfair.vectors import Vector

Replies = Mapping[int, Reply | str | None]
"""For each client that was asked: its reply, why it failed, or `None` if it was silent."""


class Server:
    """Runs a strategy's rule. Each request holds the client's whole model, so no reward can be applied twice."""

    def __init__(self, strategy: Strategy) -> None:
        self.strategy = strategy
        self.federation = strategy.federation
        self.accepted = [0] * strategy.clients
        """The last round in which each client's reply was accepted."""

    def requests(self, number: int) -> dict[int, Request]:
        """What to ask of each client that trains in round `number`."""
        strategy = self.strategy
        selected = {int(client) for client in strategy.select(number)}
        if not selected or not selected <= set(range(strategy.clients)):
            last = strategy.clients - 1
            raise ValueError(f"select must give some of the clients 0 to {last}, not {sorted(selected)}")
        requests = {}
        for client in sorted(self._present(selected, number) - {self.federation.without}):
            models = {HELD: strategy.held[client]} if strategy.trains else {}
            space = None if self.accepted[client] else self.federation.space
            if strategy.needs_standalone:
                models[ALONE] = strategy.alone[client]
            requests[client] = Request(
                round=number,
                models=models,
                instructions=strategy.instructions,
                accepted=self.accepted[client],
                wants_loss=strategy.needs_losses,
                is_baseline=strategy.is_baseline,
                features=None if space is None else space.state,
                companion=strategy.companions.get(client),
            )
        return requests

    def settle(self, number: int, replies: Replies) -> tuple[Round, Decision]:
        """Put the sound replies to the strategy, and apply its rewards."""
        strategy, sound = self.strategy, self._sound(number, replies)
        updates = np.empty((len(sound), len(self.federation.initial)), dtype=np.float32)
        for row, (client, reply) in enumerate(sound.items()):
            self.accepted[client] = number
            updates[row] = reply.updates.pop(HELD, 0)  # popped, so that no update is in memory twice
            if strategy.needs_standalone:
                strategy.alone[client] = frozen(strategy.alone[client] + reply.updates.pop(ALONE))
        round_ = Round(
            number=number,
            clients=np.array(list(sound), dtype=int),
            updates=updates,
            sizes=np.array([reply.size for reply in sound.values()]),
            reports=[reply.report or {} for reply in sound.values()],
            losses=np.array([reply.loss for reply in sound.values() if strategy.needs_losses]),
            summaries={client: reply.summary for client, reply in sound.items() if reply.summary},
            companion_updates={c: reply.updates.pop(COMPANION) for c, reply in sound.items() if reply.updates},
        )
        decision = strategy.decide(round_ if sound else self._idle(number))
        self._apply(decision)
        return round_, decision

    def tuning_requests(self) -> dict[int, Request]:
        """Ask every client for one more pass over its own data, from its final model."""
        number, alone = self.federation.config.rounds, self.strategy.is_baseline
        return {
            client: Request(number, {HELD: model}, {}, self.accepted[client], is_baseline=alone, is_tuning=True)
            for client, model in enumerate(self.strategy.held)
        }

    def tuned_models(self, replies: Replies) -> dict[int, Vector]:
        """The models that answer `tuning_requests`."""
        sound = self._sound(self.federation.config.rounds, replies)
        return {client: self.strategy.held[client] + reply.updates.pop(HELD) for client, reply in sound.items()}

    def _present(self, selected: set[int], number: int) -> set[int]:
        """Those of `selected` who are sampled for this round, and do not drop out; at least one."""
        config = self.federation.config
        if self.strategy.is_baseline:  # nobody loses the connection to itself
            return selected
        if config.participation < 1:
            order = self.strategy.rng("participation", number).permutation(self.strategy.clients).tolist()
            selected = set([c for c in order if c in selected][: max(1, round(config.participation * len(selected)))])
        if not (chance := config.drop_out):
            return selected
        draws = self.strategy.rng("drop-outs", number).random(self.strategy.clients)
        return {client for client in selected if draws[client] >= chance} or {max(selected, key=draws.__getitem__)}

    def _idle(self, number: int) -> Round:
        """A round that nobody answered, as a rule can take it: one member came, with nothing."""
        zeros = np.zeros((1, len(self.federation.initial)), dtype=np.float32)
        return Round(number, self.federation.members[:1], zeros, np.zeros(1, dtype=int), [{}], np.zeros(1))

    def _sound(self, number: int, replies: Replies) -> dict[int, Reply]:
        """The replies that can be used, by rising id."""
        faults = {client: fault for client, reply in replies.items() if (fault := self._fault(reply))}
        # A client that is silent may only have been waiting behind one that hangs.
        for client in sorted(faults, key=lambda client: (replies[client] is None, client)):
            failure = f"Client {self.federation.names[client]} failed in round {number}: {faults[client]}."
            if self.federation.config.on_failure == "stop" or len(faults) == self.strategy.clients:
                raise RunError(failure)
            self.strategy.notes.append(f"{failure} The round went on without it.")
        return {c: reply for c in sorted(replies) if isinstance(reply := replies[c], Reply) and c not in faults}

    def _fault(self, reply: Reply | str | None) -> str | None:
        if not isinstance(reply, Reply):
            return reply or "no reply"
        shape = self.federation.initial.shape
        for update in reply.updates.values():
            if update.shape != shape:
                return f"its update has shape {update.shape}, not {shape}"
            if not np.isfinite(update).all():
                return "its update holds NaN or infinity; a lower --lr may help"
        if reply.summary and (space := self.federation.space):
            width = space.features.shape[1]
            shapes = [(width, width), (width, space.task.outputs)]
            if [part.shape for part in reply.summary] != shapes or not all(np.isfinite(p).all() for p in reply.summary):
                return f"its summary is not finite numbers of the shapes {shapes}"
        return None

    def _apply(self, decision: Decision) -> None:
        if not isinstance(decision, Decision) or not isinstance(decision.rewards, Mapping):
            raise TypeError("decide must return a Decision, whose rewards are a dict by client")
        held = self.strategy.held
        # Clients with the same model and reward share the result, so FedAvg keeps one model however many hold it.
        alike: dict[tuple[int, int], list[int]] = {}
        for client, reward in decision.rewards.items():
            if not isinstance(reward, Add | Replace) or not 0 <= client < len(held):
                raise TypeError(f"rewards must map the clients 0 to {len(held) - 1} to Add or Replace")
            key = (id(reward.change), id(held[client])) if isinstance(reward, Add) else (id(reward.model), 0)
            alike.setdefault(key, []).append(client)
        for clients in alike.values():
            reward, before = decision.rewards[clients[0]], held[clients[0]]
            given = np.asarray(reward.change if isinstance(reward, Add) else reward.model)
            if given.shape != before.shape or not np.isfinite(given).all():
                raise ValueError(f"the reward of client {clients[0]} is not {len(before)} finite numbers")
            model = frozen(before + given if isinstance(reward, Add) else given)
            for client in clients:
                held[client] = model
