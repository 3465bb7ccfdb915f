"""Flags made from the settings' own definitions, so that each setting is described and checked once."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from fedfair.config.base import Settings

Command = Callable[..., None]
_VARIED = ("strategy", "partition", "client")

Out = Annotated[Path | None, typer.Option(help="The folder to write; by default a new one under runs/.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary alone, as JSON.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any setting, by its TOML path. May be repeated."),
]


def with_flags(model: type[Settings], panels: Mapping[str, str]) -> Callable[[Command], Command]:
    """Turn a command's `**settings` into flags. `panels` maps a heading of the help to its settings' names.

    A flag's text goes to `model` as typed, and `None` stands for a flag that was not given.
    """

    def decorate(command: Command) -> Command:
        own = [each for each in signature(command).parameters.values() if each.kind != Parameter.VAR_KEYWORD]
        flags = [_flag(model, name, panel) for panel, names in panels.items() for name in names.split()]

        @wraps(command)
        def joining(**given: Any) -> None:
            # A list's flag may be repeated, and then adds to the list.
            command(**given | {f.name: ",".join(given[f.name]) for f in flags if isinstance(given[f.name], list)})

        vars(joining)["__signature__"] = signature(command).replace(parameters=own + flags)
        joining.__annotations__ = {each.name: each.annotation for each in own + flags}
        return joining

    return decorate


def _flag(model: type[Settings], name: str, panel: str) -> Parameter:
    field = model.model_fields[name]
    is_list = field.default == () or name in _VARIED
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=field.description,
        metavar="A,B" if field.default == () else "",
        rich_help_panel=panel,
    )
    annotation = Annotated[list[str] | None, option] if is_list else Annotated[str | None, option]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
