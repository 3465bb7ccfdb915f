"""Writing results safely: never over others, never half a file, never a formula."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from math import isfinite
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any

import numpy as np
import pandas as pd

from fedfair.errors import InputError

LOCK = ".lock"
# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])(?!\s*[+-]?[\d.,]+(?:[eE][+-]?\d+)?\s*$)")


def check_unused(out: Path | None) -> None:
    """Refuse a folder that holds anything. Call it before slow work, so that the refusal is quick."""
    if out is None or not out.exists():
        return
    # A job that was killed as it began may have left its lock, and half a config.
    if not out.is_dir() or {path.name for path in out.iterdir()} - {LOCK, ".config.toml.partial"}:
        unfinished = (out / "config.toml").exists() and not (out / "summary.json").exists()
        hint = " Its run is still going or was stopped; if stopped, add --resume." if unfinished else ""
        raise InputError(f"{out} is not an empty folder, and nothing is overwritten. Give --out a new one.{hint}")


def new_folder(out: Path | None, label: str) -> Path:
    """Make `out`, or a fresh folder under runs/ that is named for the time and `label`."""
    check_unused(out)
    try:
        (out or Path("runs")).mkdir(parents=True, exist_ok=True)
        if out is not None:
            return out
        prefix = f"{datetime.now():%Y%m%d-%H%M%S}-{file_name(label)}-"
        return Path("runs", Path(mkdtemp(prefix=prefix, dir="runs")).name)
    except OSError as error:
        raise InputError(f"Cannot make {out or 'runs'}: {error.strerror}. Give --out another folder.") from error


def file_name(text: str) -> str:
    """`text` with only the characters that are safe in a file's name on every system."""
    return re.sub(r"[^\w-]+", "_", text).encode()[:60].decode(errors="ignore")  # systems count bytes


def distinct_names(names: Iterable[str]) -> list[str]:
    """`names`, with a number after each that would share a file with an earlier one."""
    seen: Counter[str] = Counter()
    found = []
    for name in names:
        seen[name.casefold()] += 1
        found.append(name if seen[name.casefold()] == 1 else f"{name}~{seen[name.casefold()]}")
    return found


@contextmanager
def writing(path: Path, *, durable: bool = False) -> Iterator[IO[bytes]]:
    """Write `path` whole or not at all. A `durable` file reaches the disk before it replaces the old one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write `path` whole or not at all."""
    with writing(path) as stream:
        stream.write(text.encode())


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    """Write strict JSON: the caller gives `None` for what is undefined."""
    write_text(path, json.dumps(values, indent=2, allow_nan=False) + "\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write `table`, with an apostrophe before any text that a spreadsheet would run."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        safe[name] = table[name].map(as_text)
    write_text(path, safe.rename(columns=as_text).to_csv(index=False, lineterminator="\r\n"))


def as_text(cell: Any) -> Any:
    """`cell` as `write_csv` writes it."""
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def defined(figures: dict[str, Any]) -> dict[str, Any]:
    """`figures` as strict JSON holds them: plain numbers, and `None` for NaN."""

    def plain(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        return None if isinstance(value, float) and not isfinite(value) else value

    return {key: defined(value) if isinstance(value, dict) else plain(value) for key, value in figures.items()}
