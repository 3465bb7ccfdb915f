"""From the `dataset` setting to a data set."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from fedfair import plugins
from fedfair.config.run import RunConfig
from fedfair.config.table import TableSettings
from fedfair.data import tables
from fedfair.data.arrays import read_npz
from fedfair.data.dataset import Dataset, Encoding, Schema
from fedfair.data.datasets import images, medmnist, series, text
from fedfair.data.datasets.download import data_folder
from fedfair.data.objects import from_object
from fedfair.data.tables.codebook import Codebook
from fedfair.data.tables.leaks import without_leaks
from fedfair.errors import InputError, described, unknown
from fedfair.vectors import Ints

_READERS: dict[str, Callable[[Path], Dataset]] = {
    "mnist-sample": images.mnist_sample,
    "mnist": images.mnist,
    "fashion-mnist": images.fashion_mnist,
    "cifar10": images.cifar10,
    "mr": text.mr,
    "sst5": text.sst5,
    "electricity": series.electricity,
    "hft": series.hft,
}
NAMED = {name: read.__doc__ or "" for name, read in _READERS.items()}
NAMED |= medmnist.NAMED | tables.NAMED
_READERS |= {name: partial(medmnist.read, name) for name in medmnist.NAMED}


def load_dataset(config: RunConfig, site_column: str | None = None) -> Dataset:
    """Read the data set that `config` names."""
    source = config.dataset
    if plugins.is_plugin("dataset", source):
        found = _provided(config)
        if isinstance(found, pd.DataFrame):
            return _from_table(found, config, site_column)
        _check_no_table_settings(config)
        return found if isinstance(found, Dataset) else from_object(found, plugins.short_name(source))
    if source not in NAMED:
        path = Path(source).expanduser()
        if not path.exists():
            if path.suffix or len(path.parts) > 1:
                raise InputError(f"There is no file or folder {source}. Check the path given as --dataset.")
            raise unknown("data set", source, [*NAMED, *plugins.installed("dataset")])
        source = str(path)
    if source not in _READERS and not source.lower().endswith(".npz"):
        return _from_table(source, config, site_column)
    _check_no_table_settings(config)
    return _READERS[source](data_folder(config.data_dir)) if source in _READERS else read_npz(Path(source))


def _provided(config: RunConfig) -> object:
    """A plug-in's data: the object itself, or what the function gives."""
    if not callable(found := plugins.load("dataset", config.dataset)):
        return found
    provide = plugins.bound("dataset", config.dataset, config.options)
    try:
        return provide()
    except InputError:
        raise
    except Exception as error:  # a user's function may raise anything
        raise InputError(f"The data set {plugins.short_name(config.dataset)} failed: {described(error)}.") from error


def _check_no_table_settings(config: RunConfig) -> None:
    for name, field in TableSettings.model_fields.items():
        if getattr(config, name) != field.default:
            raise InputError(f"The setting {name} is for tables, and {config.dataset} is not one. Leave it out.")


def _from_table(source: str | pd.DataFrame, config: RunConfig, site_column: str | None) -> Dataset:
    table = tables.load_table(source, config, data_dir=config.data_dir, site_column=site_column, screen=False)
    if table.groups is not None and table.favourable is None:
        raise InputError(
            "A gap between groups needs to know the good outcome. "
            f"Give --favourable one of: {', '.join(table.classes)}."
        )

    def fit_encoding(rows: Ints) -> Encoding:
        screened = without_leaks(table, rows)
        encoder = screened.encoder(rows)
        description = {"columns": list(encoder.names), "table": Codebook.of(screened, encoder).model_dump(mode="json")}
        return Encoding(
            lambda wanted: encoder(screened.features.iloc[wanted]),
            description,
            notes=screened.notes,
            cautions=screened.cautions,
        )

    return Dataset(
        kind="features",
        schema=Schema(table.classes, table.group_names, table.favourable, table.privileged),
        labels=table.labels,
        fit_encoding=fit_encoding,
        groups=table.groups,
        sites=table.sites,
        site_names=table.site_names,
        further_scores=True,
    )
