"""Collaborative learning with fair incentives.

The names in __init__.pyi are the public API. They load on first use, so that `fedfair --help` is instant.
"""

from typing import Any

import lazy_loader

__version__ = "0.2.0"
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    # `list` is the command's own name. It is kept out of `import *`, where it would hide the built-in.
    return _load("available" if name == "list" else name)
