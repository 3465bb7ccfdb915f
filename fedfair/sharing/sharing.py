"""`fedfair.share`: collaborations that train no network together."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from fedfair import __version__
from fedfair.config.sources import gather
from fedfair.config.table import TableSettings
from fedfair.errors import InputError, unknown
from fedfair.sharing import kinds
from fedfair.sharing.parties import Shared
from fedfair.sharing.result import Sharing
from fedfair.sharing.settings import ShareSettings
from fedfair.storage.files import check_unused, defined, distinct_names, file_name, new_folder, write_csv
from fedfair.storage.results import FORMAT

EXAMPLE = "example"
_NOT_FOR_SHARING = {"sensitive", "privileged", "split", "test", "keep"}


def share(
    kind: str, data: str | Path | Mapping[str, pd.DataFrame], *, out: str | Path | None = None, **settings: Any
) -> Sharing:
    """Value the parties, write each one's reward and a report to `out`, and return them.

    `kind` is estimate, effect, synthetic, experiments or models. `data` is a folder with one table a party, a dict of
    DataFrames by name, or "example". Keywords bear the flags' names.
    """
    began = perf_counter()
    check_unused(folder := None if out is None else Path(out).expanduser())
    if kind not in (known := [module.name for module in iter_modules(kinds.__path__)]):
        raise unknown("kind of sharing", kind, known)
    module, given = import_module(f"{kinds.__name__}.{kind}"), gather(None, settings)
    parties = data if isinstance(data, Mapping) else Path(data).expanduser()
    if isinstance(parties, Path) and not parties.is_dir():
        if data != EXAMPLE:
            raise InputError(f"{data} is not a folder. Give one with a table for each party, or {EXAMPLE}.")
        parties, usual = module.example(np.random.default_rng(0))
        given = usual | given
    parsed = ShareSettings.parse(given)
    if idle := given.keys() - module.TAKES - {"seed"} - (TableSettings.model_fields.keys() - _NOT_FOR_SHARING):
        raise InputError(f"The setting {min(idle)} is not for {kind}. Leave it out.")
    shared: Shared = module.share(parties, parsed)
    names = list(shared.clients["client"])
    summary: dict[str, Any] = {
        "format": FORMAT,
        "kind": Sharing.kind,
        "shared": kind,
        **shared.figures,
        "members": names,
    }
    summary |= {"findings": shared.findings, "method": " ".join(str(module.__doc__).split())}
    summary |= {"files": [f"rewards/{name}.csv" for name in distinct_names(map(file_name, names))]}
    summary |= {
        "cautions": shared.cautions,
        "notes": shared.notes,
        "settings": parsed.model_dump(mode="json", exclude_unset=True),
    }
    folder = new_folder(folder, f"share-{kind}")
    (folder / "rewards").mkdir()
    for name, table in [
        *zip(summary["files"], shared.rewards, strict=True),
        *((f"{k}.csv", v) for k, v in shared.tables.items()),
    ]:
        write_csv(folder / name, table)
    summary |= {"seconds": perf_counter() - began, "versions": {"fedfair": __version__}}
    result = Sharing(folder, defined(summary), shared.clients)
    result.save()
    return result
