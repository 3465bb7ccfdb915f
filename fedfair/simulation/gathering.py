"""Runs from several folders, labelled so that they can stand in one table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fedfair.config.run import RunConfig
from fedfair.config.sources import flattened
from fedfair.errors import InputError
from fedfair.plugins import short_name
from fedfair.storage.claims import WHERE_TO_RUN
from fedfair.storage.runs import CELL_KEYS, RunRecord

_NO_CONDITION = {*CELL_KEYS, *WHERE_TO_RUN, "seed", "variant"}


def with_labels[AnyRun: RunRecord](runs: Sequence[AnyRun]) -> list[tuple[AnyRun, dict[str, Any]]]:
    """Each distinct run, and its config with a `condition` and a `variant` that name what differs."""
    if len(metrics := {run.summary["metric"] for run in runs}) > 1:
        raise InputError(f"These runs are scored by {' and '.join(sorted(metrics))}. Report on each kind by itself.")
    usual = flattened(RunConfig.parse({}).to_toml())
    settings = [usual | flattened(run.config) for run in runs]
    labelled: dict[tuple[Any, ...], tuple[AnyRun, dict[str, Any]]] = {}
    for run, own in zip(runs, settings, strict=True):
        name = short_name(own["strategy"])
        same_rule = [each for each in settings if short_name(each["strategy"]) == name]
        same_deal = [each for each in settings if each["partition"] == own["partition"]]
        sections = {short_name(each[key]) for each in settings for key in ("strategy", "client")}
        shared = [path for path in own if path.partition(".")[0] not in _NO_CONDITION | sections]
        words = {
            "variant": _differing(own, same_rule, [path for path in own if path.startswith(f"{name}.")], f"{name}."),
            "condition": _differing(own, same_deal, shared),
        }
        config = run.config | words
        labelled.setdefault((name, words["variant"], *(config[key] for key in (*CELL_KEYS[1:], "seed"))), (run, config))
    return list(labelled.values())


def _differing(own: dict[str, Any], others: list[dict[str, Any]], paths: list[str], prefix: str = "") -> str:
    differing = [path for path in paths if any(other.get(path) != own[path] for other in others)]
    return " ".join(f"{path.removeprefix(prefix)}={Path(short_name(str(own[path]))).name}" for path in differing)
