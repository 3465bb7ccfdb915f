"""Taking a folder for a job: a new one, or one that the same job began. Only one job has it at a time."""

import tomllib
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from fedfair.config.run import RunConfig
from fedfair.config.sources import read_toml
from fedfair.errors import InputError
from fedfair.storage.files import LOCK, check_unused, new_folder, write_text

WHERE_TO_RUN = {"workers", "device", "data_dir", "runtime", "ray_address", "timeout", "checkpoint_every"}
"""The settings that change no result, beyond rounding."""


@contextmanager
def claimed(
    out: Path | None, label: str, settings: Mapping[str, Any], *, resume: bool, may_differ: Set[str] = frozenset()
) -> Iterator[Path]:
    """Hold `out`, or a new folder under runs/, for the block. The system frees it if the process is killed."""
    folder = out if resume and out is not None and out.is_dir() else new_folder(out, label)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is using {folder}. Wait for it to end, or give --out a new folder.") from None
    try:
        if not resume:  # another run may have come and gone since the first look
            check_unused(folder)
        yield claim(folder, settings, may_differ)
    finally:
        lock.release()


def claim(folder: Path, settings: Mapping[str, Any], may_differ: Set[str] = frozenset()) -> Path:
    """Write `settings` as the folder's config.toml or, if it has one, check that they are the same."""
    text = tomli_w.dumps(settings)
    if not (folder / "config.toml").exists():
        write_text(new_folder(folder, "") / "config.toml", text)
        return folder
    now, before = tomllib.loads(text), read_toml(folder / "config.toml")
    if key := first_difference(now, before | {key: now.get(key) for key in may_differ}):
        raise InputError(
            f"{folder} was begun with {key} = {before.get(key)!r}, not {now.get(key)!r}. "
            "Resume it with the same settings, or give --out a new folder."
        )
    return folder


def first_difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str | None:
    """A setting in which two configs differ so that their results would. One that is absent has its default."""
    usual = RunConfig.parse({}).to_toml()
    keys = sorted((first.keys() | second.keys()) - WHERE_TO_RUN)
    return next((key for key in keys if first.get(key, usual.get(key)) != second.get(key, usual.get(key))), None)


def begun(folder: Path) -> bool:
    """Whether the run in `folder` has seen its data."""
    return (folder / "data.sha256").exists()


def claim_data(folder: Path, digest: str) -> None:
    """Note the data and first model that a run begins with, or check that they have not changed since."""
    if not begun(folder):
        write_text(folder / "data.sha256", digest + "\n")
    elif (folder / "data.sha256").read_text().strip() != digest:
        raise InputError(
            f"The data or the model has changed since {folder} was begun. Restore it, or give --out a new folder."
        )
