"""What every command's result can do, and opening any folder that fedfair wrote.

A feature defines its kinds of `Result` in its own result.py, where `load` finds them.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

from fedfair.errors import InputError

FORMAT = 1


class Result(ABC):
    """The contents of one folder."""

    kind: ClassVar[str]
    """What summary.json calls it."""
    path: Path
    summary: dict[str, Any]

    @classmethod
    @abstractmethod
    def read(cls, folder: Path) -> Self:
        """Read the result in a finished `folder`."""

    @abstractmethod
    def write_report(self) -> None:
        """Write report.html, and any other file that is derived from the rest."""

    @abstractmethod
    def print(self) -> None:
        """Print the main figures and findings."""

    def write_paper(self) -> None:
        """Write paper/, with a LaTeX table and PDF figures."""
        raise InputError(f"--paper is for a run or a comparison, and {self.path} holds neither. Leave it out.")

    def gather(self, results: Sequence[Result], out: Path | None) -> Result:
        """One result of all `results`, in the new folder `out`."""
        raise InputError(f"{self.path} holds no run or comparison, so it cannot share a report. Leave it out.")

    def _repr_html_(self) -> str:
        page = escape((self.path / "report.html").read_text(encoding="utf-8"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 40rem; border: 0"></iframe>'

    def show(self, *, as_json: bool = False) -> None:
        """Print the result; or the summary alone, as JSON."""
        if as_json:
            print(json.dumps(self.summary, indent=2))
        else:
            self.print()


def load(folder: str | Path) -> Any:
    """Return the result in `folder`, which fedfair wrote. Nothing in the folder is run or unpickled."""
    path = Path(folder).expanduser()
    with reading(path):
        for module in Path(__file__).parents[1].glob("*/result.py"):
            import_module(f"fedfair.{module.parent.name}.result")
        return {kind.kind: kind for kind in Result.__subclasses__()}[read_summary(path)["kind"]].read(path)


def report(folder: str | Path, *others: str | Path, out: str | Path | None = None, paper: bool = False) -> Any:
    """Rebuild the derived tables and report.html in `folder`, and return its result.

    Given `others` or `out`, the runs of all are copied into one new comparison, and that is returned.
    With `paper`, a run's or a comparison's table and figures are also written to paper/, as LaTeX and PDF.
    """
    result: Result = load(folder)
    if others or out is not None:
        result = result.gather([result, *map(load, others)], None if out is None else Path(out).expanduser())
    if paper:
        result.write_paper()
    with reading(result.path):
        result.write_report()
    return result


def is_finished(folder: Path) -> bool:
    """summary.json is written last, so it marks a whole folder."""
    return (folder / "summary.json").exists()


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of a finished folder whose format this version knows."""
    if not is_finished(folder):
        if (folder / "config.toml").exists():
            raise InputError(f"{folder} is not finished. Repeat its command with --out {folder} --resume.")
        raise InputError(f"{folder} holds no summary.json. Give a folder that fedfair wrote.")
    with reading(folder):
        summary: dict[str, Any] = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        is_later = summary["format"] > FORMAT
    if is_later:
        raise InputError(f"{folder} has format {summary['format']}, from a later fedfair. Upgrade to open it.")
    return summary


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Whatever the block cannot make sense of in `folder` is reported as damage."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{folder} is damaged, or fedfair did not write it ({type(error).__name__}: {error}). "
            "Restore it, or run it again."
        ) from error
