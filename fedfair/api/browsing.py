"""`load`, `report` and `list`: looking at what was written, and at what there is to choose from."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import getdoc
from pathlib import Path

import pandas as pd

from fedfair import plugins
from fedfair.data.catalogue import NAMED
from fedfair.data.partitions import BY_SITE, PARTITIONS
from fedfair.errors import InputError
from fedfair.results.folders import Comparison, Run, read_comparison, read_run, read_summary, write_comparison
from fedfair.results.reports import write_comparison_report, write_run_report


def load(folder: str | Path) -> Run | Comparison:
    """The results in a folder that fedfair wrote. Nothing in the folder is run or unpickled."""
    path = Path(folder).expanduser()
    with _reading(path):
        return read_comparison(path) if read_summary(path)["kind"] == "comparison" else read_run(path)


def report(folder: str | Path) -> Run | Comparison:
    """Rebuild a folder's derived tables and report.html, and return its results."""
    results = load(folder)
    with _reading(results.path):
        for run in results.runs if isinstance(results, Comparison) else [results]:
            write_run_report(run)
        if isinstance(results, Comparison):
            write_comparison(results)
            write_comparison_report(results)
    return results


def available() -> pd.DataFrame:
    """Everything that a setting can name, with the columns `kind`, `name` and `description`."""

    def installed(kind: plugins.Kind) -> dict[str, str | None]:
        return {name: getdoc(plugins.load(kind, name)) for name in plugins.installed(kind)}

    kinds = {
        "strategies": installed("strategy"),
        "clients": installed("client"),
        "data sets": NAMED,
        "partitions": {name: getdoc(deal) for name, deal in PARTITIONS.items()} | BY_SITE,
        "models": installed("model"),
    }
    rows = [
        (kind, name, (text or "").partition("\n")[0])
        for kind, each in kinds.items()
        for name, text in each.items()
    ]
    return pd.DataFrame(rows, columns=["kind", "name", "description"])


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} is damaged, or fedfair did not write it ({type(error).__name__}: {error}). "
            "Restore it, or run it again."
        ) from error
