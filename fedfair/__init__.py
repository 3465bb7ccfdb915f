"""Collaborative learning with fair incentives. Names load on first use, so that `fedfair --help` is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedfair.api.acquiring import acquire as acquire
    from fedfair.api.browsing import available as available
    from fedfair.api.browsing import load as load
    from fedfair.api.browsing import report as report
    from fedfair.api.contract import check as check
    from fedfair.api.encoding import encode as encode
    from fedfair.api.exporting import export as export
    from fedfair.api.reproducing import reproduce as reproduce
    from fedfair.api.running import compare as compare
    from fedfair.api.running import run as run
    from fedfair.clients.base import Client as Client
    from fedfair.config.base import Settings as Settings
    from fedfair.data.dataset import Examples as Examples
    from fedfair.errors import InputError as InputError
    from fedfair.errors import RunError as RunError
    from fedfair.federation import Add as Add
    from fedfair.federation import Decision as Decision
    from fedfair.federation import Replace as Replace
    from fedfair.federation import Round as Round
    from fedfair.federation import Strategy as Strategy
    from fedfair.results.progress import Progress as Progress
    from fedfair.results.tensorboard import TensorBoard as TensorBoard
    from fedfair.valuation import shapley_values as shapley_values

__version__ = "0.1.0"

_HOMES = {
    "api.acquiring": ["acquire"],
    "api.browsing": ["available", "load", "report"],
    "api.contract": ["check"],
    "api.encoding": ["encode"],
    "api.exporting": ["export"],
    "api.reproducing": ["reproduce"],
    "api.running": ["compare", "run"],
    "clients.base": ["Client"],
    "config.base": ["Settings"],
    "data.dataset": ["Examples"],
    "errors": ["InputError", "RunError"],
    "federation": ["Add", "Decision", "Replace", "Round", "Strategy"],
    "results.progress": ["Progress"],
    "results.tensorboard": ["TensorBoard"],
    "valuation": ["shapley_values"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name == "list":  # the command's own name; kept out of `import *`, where it would hide the built-in
        name = "available"
    if name not in _HOME_OF:
        raise AttributeError(f"module 'fedfair' has no attribute {name!r}")
    return getattr(import_module(f"fedfair.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
