"""Turning whatever a user's network gives into one logit a class."""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_TINY = 1e-30
_RESHAPING = ("View", "Squeeze", "Unsqueeze", "Select", "Reshape", "Clone")


def giving_logits(network: nn.Module, example: Tensor, classes: int) -> nn.Module:
    """`network`, with a hook after it if it gives a dict, a tuple, one logit for two classes, or probabilities."""
    probe = deepcopy(network)
    with torch.enable_grad():
        given = [probe.train(is_training)(example) for is_training in (True, False)]
    step = _main_output(given[-1]).grad_fn
    while step is not None and step.name().startswith(_RESHAPING):
        step = step.next_functions[0][0]
    gives_chances = classes > 1 and step is not None and step.name().startswith(("Softmax", "Sigmoid"))
    if gives_chances or any(not torch.is_tensor(each) or each.shape[1:] != (classes,) for each in given):
        network.register_forward_hook(partial(_as_logits, classes, gives_chances))
    return network


def _as_logits(classes: int, gives_chances: bool, _network: nn.Module, _inputs: Any, given: Any) -> Tensor:
    outputs = _main_output(given)
    outputs = outputs.flatten(1) if outputs.ndim > 1 else outputs[:, None]
    if classes == 2 and outputs.shape[1] == 1:
        outputs = torch.cat([1 - outputs if gives_chances else torch.zeros_like(outputs), outputs], dim=1)
    return outputs.clamp(min=_TINY).log() if gives_chances else outputs


def _main_output(given: Any) -> Tensor:
    if isinstance(given, Mapping):
        given = next((given[key] for key in ("logits", "out", "output") if key in given), list(given.values()))
    given = getattr(given, "logits", given)
    return next(filter(torch.is_tensor, given)) if isinstance(given, tuple | list) else given
