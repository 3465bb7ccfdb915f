"""`load`, `report` and `list`: looking at what was written, and at what there is to choose from."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from inspect import getdoc
from pathlib import Path

import pandas as pd

from fedfair import plugins
from fedfair.config.preset import preset_names, read_preset
from fedfair.data.catalogue import NAMED
from fedfair.data.partitions import BY_SITE, PARTITIONS
from fedfair.errors import InputError
from fedfair.results.acquisition import Acquisition, load_acquisition
from fedfair.results.acquisition_report import write_report
from fedfair.results.folders import Comparison, Run, read_comparison, read_run, read_summary, write_comparison
from fedfair.results.paper import write_paper
from fedfair.results.reports import write_comparison_report, write_run_report
from fedfair.results.reproduction_exports import write_exports
from fedfair.results.reproduction_figures import Reproduction, read_reproduction

Results = Run | Comparison | Acquisition | Reproduction
_READERS: dict[str, Callable[[Path], Results]] = {
    "run": read_run,
    "comparison": read_comparison,
    "acquisition": load_acquisition,
    "reproduction": read_reproduction,
}


def load(folder: str | Path) -> Results:
    """The results in a folder that fedfair wrote. Nothing in the folder is run or unpickled."""
    path = Path(folder).expanduser()
    with _reading(path):
        return _READERS[read_summary(path)["kind"]](path)


def report(folder: str | Path, *, paper: bool = False) -> Results:
    """Rebuild a folder's derived tables and report.html, and return its results.

    With `paper`, a run's or a comparison's table and figures are also written to paper/, as LaTeX and PDF.
    """
    results = load(folder)
    if paper:
        if not isinstance(results, Run | Comparison):
            raise InputError(f"--paper is for a run or a comparison, and {folder} holds neither. Leave it out.")
        write_paper(results.path / "paper", results.runs if isinstance(results, Comparison) else [results])
    with _reading(results.path):
        if isinstance(results, Acquisition):
            write_report(results)
        elif isinstance(results, Reproduction):
            write_exports(results)
        elif isinstance(results, Run):
            write_run_report(results)
        else:
            for run in results.runs:
                write_run_report(run)
            write_comparison_report(results)
            write_comparison(results)
    return results


def available() -> pd.DataFrame:
    """Everything that a setting can name, with the columns `kind`, `name` and `description`."""

    def installed(kind: plugins.Kind) -> dict[str, str | None]:
        return {name: getdoc(plugins.load(kind, name)) for name in plugins.installed(kind)}

    kinds: dict[str, Mapping[str, str | None]] = {
        "strategies": installed("strategy"),
        "clients": installed("client"),
        "data sets": {**NAMED, **installed("dataset")},
        "partitions": {name: getdoc(deal) for name, deal in PARTITIONS.items()} | BY_SITE,
        "models": installed("model"),
        "presets": {name: read_preset(name).title for name in preset_names()},
    }
    rows = [
        (kind, name, (text or "").partition("\n")[0]) for kind, each in kinds.items() for name, text in each.items()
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
