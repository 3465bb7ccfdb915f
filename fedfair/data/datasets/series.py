"""The named time series. Their rows stay in order. Neither has a checked address, so the user fetches the file."""

from pathlib import Path

import numpy as np
import pandas as pd

from fedfair.data.dataset import Dataset, Encoding, Schema
from fedfair.errors import InputError
from fedfair.vectors import Floats, Ints

_LOAD_FILES = ("opsd_de_load_60min.csv", "time_series_60min_singleindex.csv")
_LOAD_PAGE = "https://data.open-power-system-data.org/time_series/2020-10-06/"
_TIME, _LOAD = "utc_timestamp", "DE_load_actual_entsoe_transparency"
LAGS = np.array([*range(1, 6), *range(24, 8 * 24, 24), 52 * 7 * 24])
"""In hours: the last five, the same hour on seven earlier days, and on the same weekday a year earlier."""

_BOOK_FILES = ("Train_Dst_NoAuction_ZScore_CF_3.txt",)
_BOOK_DAYS = [f"{part}_Dst_NoAuction_ZScore_CF_{k}.txt" for part, k in (("Train", 1), ("Test", 1), ("Test", 2))]
"""The same three days, one a file."""
_BOOK_PAGE = (
    "https://etsin.fairdata.fi/dataset/73eb48d7-4dbc-4a10-a52a-da745b47a649 "
    "(in the archive, it is under NoAuction/1.NoAuction_Zscore/NoAuction_Zscore_Training)"
)
_SHARES = 5
_OTHER_SHARE = 0.2
"""Between two shares, the standardised price jumps by 0.4 or more; within one, by under 0.02."""
_BOOK_FEATURES = 144
_MOVES = ("up", "stationary", "down")


def electricity(folder: Path) -> Dataset:
    """Germany's hourly electricity load, to be forecast an hour ahead (Open Power System Data)."""
    path = _placed("electricity", folder, _LOAD_FILES, _LOAD_PAGE)
    try:
        table = pd.read_csv(path, usecols=[_TIME, _LOAD], dtype={_LOAD: np.float64})
        times = pd.to_datetime(table[_TIME], utc=True, format="ISO8601")
        load = table[_LOAD].set_axis(pd.DatetimeIndex(times)).sort_index().asfreq("h").to_numpy()
    except (OSError, ValueError) as error:
        raise _unreadable(path, error, f"one row an hour, with the columns {_TIME} and {_LOAD}") from error
    hours = np.arange(LAGS.max(), len(load))
    x, y = load[hours[:, None] - LAGS], load[hours]
    known = np.isfinite(x).all(axis=1) & np.isfinite(y) & (y > 0)  # a relative error needs a load above 0
    if not known.any():
        raise _unreadable(path, "no hour has a year of loads before it", "well over a year of hours")
    x, y = x[known], y[known]

    def fit_encoding(rows: Ints) -> Encoding:
        # Inputs and labels are the same quantity, so they share one scale.
        mean, spread = float(x[rows].mean()), float(x[rows].std()) or 1.0

        def scaled(values: Floats) -> Floats:
            return ((values - mean) / spread).astype(np.float32)

        schema = Schema((), label_mean=mean, label_spread=spread, task="forecast")
        description = {"hours_earlier": LAGS.tolist(), "mean": mean, "std": spread}
        return Encoding(lambda wanted: scaled(x[wanted]), description, schema)

    gaps = len(known) - len(y)
    notes = (f"{gaps:,} hours were left out, as their load or an earlier one is missing.",) if gaps else ()
    return Dataset("load", Schema((), task="forecast"), y, fit_encoding, in_time_order=True, notes=notes)


def hft(folder: Path) -> Dataset:
    """FI-2010 order books of five shares: will the mid-price rise, stay or fall? (Ntakaris et al.)"""
    found = {path.name.removesuffix(".xz"): path for name in ("fi2010", "hft") for path in (folder / name).glob("*")}
    paths = [found[day] for day in _BOOK_DAYS if day in found]
    if len(paths) < len(_BOOK_DAYS):
        paths = [_placed("hft", folder, _BOOK_FILES, _BOOK_PAGE)]
    rows = np.hstack([_read_book(path) for path in paths])
    x = np.ascontiguousarray(rows[:-1].T)
    encoding = Encoding(x.__getitem__, {})  # the file is standardised already
    return Dataset("order-book", Schema(_MOVES), rows[-1].astype(np.int64) - 1, lambda _: encoding, in_time_order=True)


def _read_book(path: Path) -> Floats:
    """Its features and labels, one column an event, in time order."""
    layout = f"one column an example: {_BOOK_FEATURES} rows of features, then a row of the labels 1 to 3"
    try:
        rows = np.loadtxt(path, dtype=np.float32, max_rows=_BOOK_FEATURES + 1, ndmin=2)
    except (OSError, ValueError) as error:
        raise _unreadable(path, error, layout) from error
    if len(rows) <= _BOOK_FEATURES:
        raise _unreadable(path, f"it has {len(rows)} rows", layout)
    if not np.isfinite(rows).all() or not np.isin(rows[-1], (1, 2, 3)).all():
        raise _unreadable(path, "it holds NaN, infinity or other labels", layout)
    return rows[:, _time_order(rows[0])]


def _time_order(prices: Floats) -> Ints:
    """FI-2010 gives five shares one after another, with no times. Each one's events are spread evenly over the day."""
    starts = np.flatnonzero(np.abs(np.diff(prices)) > _OTHER_SHARE) + 1
    lengths = np.diff([0, *starts, len(prices)])
    if len(lengths) % _SHARES or np.median(lengths) < 10:  # not such a file: it is taken as one series
        return np.arange(len(prices))
    times = [place // _SHARES + (np.arange(length) + 0.5) / length for place, length in enumerate(lengths)]
    return np.argsort(np.concatenate(times), kind="stable")


def _placed(name: str, folder: Path, files: tuple[str, ...], page: str) -> Path:
    for file in files:
        if (path := folder / name / file).is_file():
            return path
    raise InputError(f"fedfair does not download {name}. Get {files[-1]} from {page} and put it in {folder / name}.")


def _unreadable(path: Path, cause: object, layout: str) -> InputError:
    return InputError(f"Cannot read {path} ({' '.join(str(cause).split())}). It must hold {layout}.")
