"""Prints docs/settings.md from the settings' own definitions."""

import json
from typing import Any, get_args

from fedfair import Settings, plugins
from fedfair.acquisition.settings import AcquireSettings
from fedfair.config.recipes import FROM_THE_DATA
from fedfair.config.run import RunConfig
from fedfair.config.table import TableSettings
from fedfair.sharing.settings import ShareSettings, ValueSettings

_OPENING = """# Settings

A setting is a key of a TOML file, a keyword in Python, or `--set KEY=VALUE`; the common ones are flags too. A section's
keys are written as in `--set cgsv.beta=2`. Flags override the file. Defaults marked "by data" are in
[data and models](data.md). Flower's strategies take the arguments of their classes in Flower."""


def page() -> str:
    """The whole reference."""
    shared = set(TableSettings.model_fields)
    sections: dict[str, type[Settings]] = {}
    for name, field in RunConfig.model_fields.items():
        kind = next(iter(get_args(field.annotation)), field.annotation)
        if isinstance(kind, type) and issubclass(kind, Settings):
            sections[name] = kind
    blocks = [_table("run and compare", RunConfig, {*shared, *sections, "options"}), _table("Tables", TableSettings)]
    blocks += [_table("value", ValueSettings), _table("share", ShareSettings, shared)]
    blocks += [_table("acquire", AcquireSettings, shared)]
    for family in ("task", "strategy", "client"):
        sections |= {name: plugins.load(family, name).Options for name in plugins.installed(family)}
    blocks += [_table(name, kind) for name, kind in sections.items() if kind.model_fields]
    return "\n\n".join([_OPENING, *blocks])


def _table(title: str, kind: type[Settings], without: Any = ()) -> str:
    lines = [f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
    for name, field in kind.model_fields.items():
        if name not in without:
            default = "" if field.default in (None, ()) else f"`{json.dumps(field.default)}`"
            default = "by data" if kind is RunConfig and name in FROM_THE_DATA.split() else default
            lines.append(f"| `{name}` | {default} | {' '.join((field.description or '').split())} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
