"""From the `dataset` setting to a data set."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from fedfair import plugins
from fedfair.config.run import RunConfig
from fedfair.config.table import TableSettings
from fedfair.data import tables
from fedfair.data.arrays import FormFor, Named, Reading, arrays_in, from_sites, usual_form
from fedfair.data.dataset import Dataset, Encoding, Schema
from fedfair.data.datasets import images, medmnist, series, text
from fedfair.data.datasets.download import data_folder
from fedfair.data.datasets.tables import NAMED as NAMED_TABLES
from fedfair.data.objects import by_site, named_arrays
from fedfair.data.pictures import picture_files, read_pictures
from fedfair.data.tables.checks import without_leaks
from fedfair.data.tables.codebook import Codebook
from fedfair.data.tables.loading import TableSource
from fedfair.data.tables.pool import with_test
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
NAMED |= medmnist.NAMED | NAMED_TABLES
_READERS |= {name: partial(medmnist.read, name) for name in medmnist.NAMED}


def load_dataset(config: RunConfig, site_column: str | None = None, form_for: FormFor = usual_form) -> Dataset:
    """Read the data set that `config` names."""
    source, reading = config.dataset, Reading(config.task, config.missing, form_for)
    if source in _READERS:
        _check_no_table_settings(config)
        return _READERS[source](data_folder(config.data_dir))
    if plugins.is_plugin("dataset", source):
        if isinstance(found := _provided(config), Dataset):
            _check_no_table_settings(config)
            return found
        sites = by_site(found, plugins.short_name(source))
        if all(isinstance(each, pd.DataFrame) for each in sites.values()):
            return _from_table(found if isinstance(found, pd.DataFrame) else sites, config, site_column)
        arrays = {name: named_arrays(each, name) for name, each in sites.items()}
    elif source in NAMED or not (arrays := _array_files(source, config)):
        return _from_table(source if source in NAMED else str(Path(source).expanduser()), config, site_column)
    _check_no_table_settings(config, but=("task", "missing"))
    return from_sites(arrays, reading)


def _array_files(source: str, config: RunConfig) -> dict[str, Named]:
    """The arrays of each site, if `source` is an .npz file, a folder of those, or a folder of pictures."""
    if not (path := Path(source).expanduser()).exists():
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"There is no file or folder {source}. Check the path given as --dataset.")
        raise unknown("data set", source, [*NAMED, *plugins.installed("dataset")])
    if not path.is_dir():
        return {source: arrays_in(path)} if path.suffix.lower() == ".npz" else {}
    if config.label:
        return {}
    archives = {file.stem: arrays_in(file) for file in sorted(path.glob("[!.]*.[nN][pP][zZ]"))}
    return archives or (read_pictures(path, files) if (files := picture_files(path)) else {})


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


def _check_no_table_settings(config: RunConfig, but: tuple[str, ...] = ()) -> None:
    for name, field in TableSettings.model_fields.items():
        if getattr(config, name) != field.default and name not in but:
            raise InputError(f"The setting {name} is for tables, and {config.dataset} is not one. Leave it out.")


def _from_table(source: TableSource, config: RunConfig, site_column: str | None) -> Dataset:
    table = tables.load_table(source, config, data_dir=config.data_dir, site_column=site_column, screen=False)
    table = with_test(table, config, site_column)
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

    task = "classes" if table.classes else "regression"
    return Dataset(
        kind="features" if table.classes else "numbers",
        schema=Schema(table.classes, table.group_names, table.favourable, table.privileged, task=task),
        labels=table.labels,
        fit_encoding=fit_encoding,
        groups=table.groups,
        sites=table.sites,
        site_names=table.site_names,
        further_scores=bool(table.classes),
        dependence=table.dependence,
        test_rows=table.test_rows,
    )
