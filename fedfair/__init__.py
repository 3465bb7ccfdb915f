"""Collaborative learning with fair incentives.

The names here are the public API. They load on first use, so that `fedfair --help` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedfair.acquisition.api import acquire as acquire
    from fedfair.acquisition.result import Acquisition as Acquisition
    from fedfair.choices import available as available
    from fedfair.config.base import Settings as Settings
    from fedfair.data.dataset import Examples as Examples
    from fedfair.errors import InputError as InputError
    from fedfair.errors import RunError as RunError
    from fedfair.federation.client import Client as Client
    from fedfair.federation.round import Add as Add
    from fedfair.federation.round import Decision as Decision
    from fedfair.federation.round import Replace as Replace
    from fedfair.federation.round import Round as Round
    from fedfair.federation.strategy import Strategy as Strategy
    from fedfair.flower.export import export as export
    from fedfair.reproduction.api import reproduce as reproduce
    from fedfair.reproduction.result import Reproduction as Reproduction
    from fedfair.simulation.api import compare as compare
    from fedfair.simulation.api import run as run
    from fedfair.simulation.contract import check as check
    from fedfair.simulation.progress import Progress as Progress
    from fedfair.simulation.result import Comparison as Comparison
    from fedfair.simulation.result import Run as Run
    from fedfair.simulation.saved_models import encode as encode
    from fedfair.simulation.tensorboard import TensorBoard as TensorBoard
    from fedfair.storage.results import load as load
    from fedfair.storage.results import report as report
    from fedfair.valuation import shapley_values as shapley_values

__version__ = "0.1.0"

_HOMES = {
    "acquisition.api": ["acquire"],
    "acquisition.result": ["Acquisition"],
    "choices": ["available"],
    "config.base": ["Settings"],
    "data.dataset": ["Examples"],
    "errors": ["InputError", "RunError"],
    "federation.client": ["Client"],
    "federation.round": ["Add", "Decision", "Replace", "Round"],
    "federation.strategy": ["Strategy"],
    "flower.export": ["export"],
    "reproduction.api": ["reproduce"],
    "reproduction.result": ["Reproduction"],
    "simulation.api": ["compare", "run"],
    "simulation.contract": ["check"],
    "simulation.progress": ["Progress"],
    "simulation.result": ["Comparison", "Run"],
    "simulation.saved_models": ["encode"],
    "simulation.tensorboard": ["TensorBoard"],
    "storage.results": ["load", "report"],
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
