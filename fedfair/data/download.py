"""Where named data sets live, and how a download gets there whole or not at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from fedfair.errors import InputError


def data_folder(given: Path | None) -> Path:
    """The folder asked for, else `FEDFAIR_DATA`, else the user's cache."""
    return Path(given or os.environ.get("FEDFAIR_DATA") or "~/.cache/fedfair").expanduser()


@contextmanager
def downloading(name: str, folder: Path) -> Iterator[Path]:
    """Yield a scratch folder to download into. Its files move to `folder` only if the block succeeds."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Standard output is kept for results.
        with TemporaryDirectory(dir=folder, prefix=".partial-") as scratch, redirect_stdout(sys.stderr):
            yield Path(scratch)
            for file in [path for path in Path(scratch).rglob("*") if path.is_file()]:
                target = folder / file.relative_to(scratch)
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)
    except (OSError, HTTPException, RuntimeError) as error:  # torchvision reports a bad checksum as the last
        cause = " ".join(str(error).split())
        raise InputError(
            f"{name} is not in {folder}, and downloading it there failed ({cause}). "
            "Check the connection, or point --data-dir at a folder that holds it."
        ) from error
