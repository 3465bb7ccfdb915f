"""`fedfair list`: what there is to choose from."""

from collections.abc import Mapping
from inspect import getdoc

import pandas as pd

from fedfair import plugins
from fedfair.data.catalogue import NAMED
from fedfair.data.partitions import BY_SITE, PARTITIONS
from fedfair.reproduction.preset import preset_names, read_preset


def available() -> pd.DataFrame:
    """Return a table of everything that a setting can name, with the columns `kind`, `name` and `description`."""

    def installed(kind: plugins.PluginKind) -> dict[str, str | None]:
        return {name: getdoc(plugins.load(kind, name)) for name in plugins.installed(kind)}

    kinds: dict[str, Mapping[str, str | None]] = {
        "strategies": installed("strategy"),
        "clients": installed("client"),
        "data sets": {**NAMED, **installed("dataset")},
        "partitions": {name: getattr(deal, "description", getdoc(deal)) for name, deal in PARTITIONS.items()} | BY_SITE,
        "models": installed("model"),
        "scores": installed("score"),
        "presets": {name: read_preset(name).title for name in preset_names()},
    }
    rows = [
        (kind, name, (text or "").partition("\n")[0]) for kind, each in kinds.items() for name, text in each.items()
    ]
    return pd.DataFrame(rows, columns=["kind", "name", "description"])
