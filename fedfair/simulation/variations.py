"""What a comparison varies, and adding to that later."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, Self

from pydantic import Field

from fedfair.config.base import Settings
from fedfair.config.run import DEFAULT_CLIENT, RunConfig
from fedfair.config.sources import assignments, gather, merged
from fedfair.errors import InputError
from fedfair.plugins import anchored, installed, short_name

_LISTS = ("strategy", "partition", "client")
_VALUE = re.compile(r"(?:\[[^]]*]|[^,])+")
"""A comma within brackets belongs to its value."""


class Variations(Settings):
    """The settings that a comparison varies."""

    strategy: list[str] = Field(["fedavg", "cgsv", "sync", "assured", "once"], min_length=1)
    partition: list[str] | None = Field(None, min_length=1)
    client: list[str] = Field([DEFAULT_CLIENT], min_length=1)
    seeds: int = Field(3, ge=1, le=1_000)
    sweep: str | list[str] = ""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Those among the `given` settings. A list may be text with commas."""
        varied = cls.parse({k: _listed(v) if k in _LISTS else v for k, v in given.items() if k in cls.model_fields})
        for specs in (varied.strategy, varied.client, varied.partition or []):
            if len({short_name(spec).casefold() for spec in specs}) < len(specs):
                raise InputError(f"Two of {', '.join(specs)} have the same name. Rename one.")
        return varied

    @property
    def swept(self) -> dict[str, list[str]]:
        """The values of each swept setting, by its path."""
        swept: dict[str, list[str]] = {}
        for sweep in filter(None, [self.sweep] if isinstance(self.sweep, str) else self.sweep):
            path, _, values = map(str.strip, sweep.partition("="))
            if path in ("seed", *Variations.model_fields) or not (path and _VALUE.search(values)):
                raise InputError(
                    "--sweep takes a setting and its values, as in --sweep lr=0.1,0.3 or --sweep cgsv.beta=1,2. "
                    "Strategies, partitions, clients and seeds have flags of their own."
                )
            swept[path] = _listed(swept.get(path, []) + _VALUE.findall(values))
        return swept

    @property
    def sweeps(self) -> list[str]:
        """`sweep`, with one entry a setting."""
        return [f"{path}={','.join(values)}" for path, values in self.swept.items()]

    def conditions(self, shared: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """`shared`, once for each combination of the swept settings that are no strategy's options."""
        names = list(map(short_name, self.strategy))
        swept = {path: values for path, values in self.swept.items() if path.partition(".")[0] not in names}
        if idle := [name for path in swept if (name := path.partition(".")[0]) in installed("strategy")]:
            raise InputError(f"--sweep varies an option of {idle[0]}, which is not compared. Add it to --strategy.")
        for words, chosen in _combinations(swept):
            yield merged(shared, gather(None, {"set": chosen, "condition": words or None}))

    def rules(self, base: RunConfig) -> list[dict[str, Any]]:
        """The settings that tell a plan's runs apart: each strategy, once for each combination of its options."""
        rules = []
        for spec in self.strategy:
            prefix = f"{(name := short_name(spec))}."
            swept = {path.removeprefix(prefix): own for path, own in self.swept.items() if path.startswith(prefix)}
            rules += [
                {"strategy": spec, "variant": words or base.variant, "options": merged(base.options, {name: chosen})}
                for words, chosen in _combinations(swept)
            ]
        return rules


def grown(saved: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, with its lists, seeds and swept values added to those of the comparison that `saved` describes."""
    before, now = Variations.of(saved), Variations.of({**saved, **given})
    both = Variations.of({"sweep": before.sweeps + now.sweeps})
    added = set(map(short_name, now.strategy)) - set(map(short_name, before.strategy))
    if fixed := [path for path in both.swept if path not in before.swept and path.partition(".")[0] not in added]:
        raise InputError(f"The comparison was begun without sweeping {fixed[0]}. Give --out a new folder.")
    lists = {key: [*map(anchored, (getattr(before, key) or []) + (getattr(now, key) or []))] for key in _LISTS}
    return {**given, **lists, "seeds": max(before.seeds, now.seeds), "sweep": both.sweeps}


def _combinations(swept: Mapping[str, list[str]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each one's words for a table, and its settings."""
    for combination in product(*swept.values()):
        chosen = dict(zip(swept, combination, strict=True))
        words = " ".join(f"{path}={short_name(value)}" for path, value in chosen.items())
        yield words, assignments(map("=".join, chosen.items()))


def _listed(value: Any) -> Any:
    parts = value.split(",") if isinstance(value, str) else value
    if isinstance(parts, list | tuple):
        return list(dict.fromkeys(part.strip() if isinstance(part, str) else part for part in parts))
    return parts
