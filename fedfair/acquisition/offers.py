"""Checking a vendor's pool against the table, before any of its rows is recommended."""

import numpy as np
import pandas as pd

from fedfair.acquisition.settings import AcquireSettings
from fedfair.data.tables import Table
from fedfair.data.tables.columns import missing_markers
from fedfair.data.tables.files import read_frame
from fedfair.data.tables.numbers import read_numbers
from fedfair.data.tables.scales import SURELY_ANOTHER_UNIT, ratio_if_apart
from fedfair.data.tables.spelling import counted, find_column, listing, match_column
from fedfair.errors import InputError
from fedfair.vectors import Floats, Ints

_MOST_UNKNOWN = 0.05


def distinct_offers(pool: Table) -> Ints:
    """The pool's rows, each offer once. Only an id shows that two equal rows are one offer, not two alike people."""
    everyone = np.arange(len(pool.frame))
    read = {match_column(name, pool.frame.columns) for name in (pool.label, *pool.features, *pool.sensitive)}
    if not (others := [name for name in pool.frame.columns if name not in read]):
        return everyone
    first = ~pool.frame.duplicated().to_numpy()
    return everyone[first] if any(pool.frame.loc[first, name].is_unique for name in others) else everyone


def check_pool(pool: Table, table: Table) -> list[str]:
    """Cautions on the pool. Raises `InputError` where a purchase list from it would be wrong."""
    cautions = []
    for name, cells in pool.features.items():
        own = table.features[name]
        if isinstance(cells.dtype, pd.CategoricalDtype):
            new, unused = cells.notna() & ~cells.isin(own.cat.categories), own.cat.categories.difference(cells.unique())
            if new.mean() > _MOST_UNKNOWN and len(unused):
                cautions.append(
                    f"{name} is {listing(cells[new].unique(), 4)} in {counted(new.sum(), 'row')} of the pool, and "
                    f"never {listing(unused, 4)} as in the table. If these mean the same, use the table's words."
                )
        elif name not in table.dates and (ratio := ratio_if_apart(cells.to_numpy(), own.to_numpy())):
            fault = f"{name} is about {ratio:.3g} times as large in the pool as in the table"
            if not 1 / SURELY_ANOTHER_UNIT < ratio < SURELY_ANOTHER_UNIT:
                raise InputError(f"{fault}. Convert it to the table's unit, or --drop it.")
            cautions.append(f"{fault}. If their units differ, convert it, or the list is wrong.")
    return cautions


def read_prices(offers: Table, settings: AcquireSettings) -> Floats:
    """The column `price`, which must be filled."""
    cells = offers.frame[[find_column(settings.price or "", offers.frame.columns, "price")]]
    rows = read_frame(cells, "the offers", settings, [], [])
    prices = read_numbers(rows, str(cells.columns[0]), missing_markers(settings)).values
    if len(prices) < len(cells) or not (prices >= 0).all():
        raise InputError(f"Some row has no {cells.columns[0]}, or one below 0. Give every row on offer a price.")
    return prices
