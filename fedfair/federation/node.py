"""A client's side of a round: from a request and its saved state, to a reply and its new state."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fedfair.errors import RunError
from fedfair.federation.batching import updates_together
from fedfair.federation.client import Client, Site
from fedfair.federation.protocol import ALONE, COMPANION, HELD, Reply, Request
from fedfair.federation.state import Saved, from_bytes, to_bytes
from fedfair.training.models.features import feature_map, features_of, flat_state, projected, with_state
from fedfair.valuation.summaries import Summary
from fedfair.vectors import Vector


class Assignment(NamedTuple):
    site: Site
    request: Request
    states: Mapping[str, Saved]
    """By track: the client's state after the round that was last accepted."""


def answer(batch: Sequence[Assignment]) -> list[tuple[Reply, dict[str, Saved]]]:
    """Train one client, or a batch of honest ones that were asked alike. Returns each reply and new state."""
    asked = batch[0].request
    for site, request, _ in batch:
        _check_allowed(site, request)
    replies = [Reply({}) for _ in batch]
    states: list[dict[str, Saved]] = [{} for _ in batch]
    for track in asked.models:
        clients, given, models = zip(*(_restored(assignment, track) for assignment in batch), strict=True)
        if asked.is_tuning:
            return [(Reply({HELD: update}), {}) for update in _tuning_updates(clients, models)]
        for client, model in zip(clients, models, strict=True):
            client.prepare(model)
        losses = [c.mean_loss(m) if asked.wants_loss else None for c, m in zip(clients, models, strict=True)]
        if len(batch) > 1:
            updates = updates_together(clients, models)
        elif track == ALONE:
            updates = [clients[0].show_alone(models[0], asked.models[HELD])]
        else:
            updates = [(clients[0].update_alone if asked.is_baseline else clients[0].update)(models[0])]
        for place, client in enumerate(clients):
            if track == HELD:
                replies[place] = Reply({}, client.count_examples(), losses[place], client.report())
                if client.companion is not None:
                    changed = client.update_companion(models[place] + updates[place])
                    replies[place].updates.update({} if changed is None else {COMPANION: changed})
            replies[place].updates[track] = np.asarray(updates[place], dtype=np.float32)
            if kept := _state_of(client, given[place]):
                states[place][track] = to_bytes(kept)
    for place, assignment in enumerate(batch):
        if assignment.request.features is not None:
            replies[place] = replies[place]._replace(summary=_summary(assignment, is_wide=not asked.models))
    return list(zip(replies, states, strict=True))


def _summary(assignment: Assignment, *, is_wide: bool) -> Summary:
    site, request, _ = assignment
    assert request.features is not None
    (client := _made(site, request)).setup()
    if (template := deepcopy(site.features)) is None:
        sample, convolves = site.shard.data.x[:8], site.trainer.convolves
        template = feature_map(sample, site.config, site.schema, convolves=convolves, is_wide=is_wide)
    if site.budget:  # the rest of the state is a projection
        width = features_of(template, site.trainer.example.numpy()).shape[1] + 1
        template = projected(template, np.zeros((width, (len(request.features) - len(flat_state(template))) // width)))
    return client.summarise(with_state(template, request.features).to(site.trainer.device))


def _check_allowed(site: Site, request: Request) -> None:
    if site.budget:
        asks_more = request.is_tuning or request.is_baseline or request.wants_loss or request.round > site.config.rounds
        if asks_more or (request.features is not None and not site.budget.summary):
            raise RunError("it was asked for something that its privacy budget does not cover")
    elif request.features is not None and not site.trusts_server:
        raise RunError(
            "a summary without noise can give rows away, and this site has not said that it trusts the server. "
            "Export the job with --epsilon, or start the node with --trust-server"
        )


def _made(site: Site, request: Request) -> Client:
    if request.is_baseline and site.kind.cheats:
        site = replace(site, kind=site.task.client_class(Client))
    return site.kind(site, request.round)


def _tuning_updates(clients: Sequence[Client], models: Sequence[Vector]) -> list[Vector]:
    if len(clients) > 1:
        return updates_together(clients, models, epochs=1)
    return [np.asarray(clients[0].fit(models[0], epochs=1) - models[0], dtype=np.float32)]


def _restored(assignment: Assignment, track: str) -> tuple[Client, dict[str, Any], Vector]:
    """The client as it last was, those of its attributes that are given rather than state, and its model."""
    site, request, states = assignment
    client, model = _made(site, request), request.models[track]
    if track == HELD:
        client.instructions, client.companion = dict(request.instructions), request.companion
    given = dict(vars(client))
    if not request.accepted:
        client.setup()
    elif track in states:
        vars(client).update(from_bytes(states[track]))
    return client, given, model if site.kind is Client else model.copy()  # a user's hook may write to it


def _state_of(client: Client, given: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in given.items():
        if vars(client).get(name) is not value:
            mend = "Return other rows from examples()" if name == "data" else "Use another name, and set it in setup()"
            raise RunError(f"self.{name} is set anew in each round, so what a hook assigns to it is lost. {mend}")
    return {name: value for name, value in vars(client).items() if name not in given}
