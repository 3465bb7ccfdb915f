"""Where named data sets live, and how a download gets there whole or not at all."""

import hashlib
import os
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from fedfair.errors import InputError

_SILENT_SECONDS = 30
_OFFLINE = ContextVar("offline", default=False)


@dataclass(frozen=True)
class Download:
    """A published file, or an archive and the members that are wanted from it."""

    url: str
    checksum: str
    """As ALGORITHM:DIGEST."""
    members: tuple[str, ...] = ()

    def fetch(self, name: str, folder: Path) -> list[Path]:
        """The files' paths in `folder`. They are downloaded first if any is missing."""
        file = PurePosixPath(self.url).name
        paths = [folder / PurePosixPath(member).name for member in self.members or [file]]
        if not all(path.is_file() for path in paths):
            with downloading(name, folder) as scratch:
                self.download(scratch / file)
                if self.members:
                    self._unpack(scratch / file)
        return paths

    def download(self, target: Path) -> None:
        """Download the file as it is published, and check it. For use inside `downloading`."""
        from torchvision.datasets.utils import download_url  # takes seconds to import

        download_url(self.url, target.parent, target.name)
        algorithm, _, digest = self.checksum.partition(":")
        with target.open("rb") as stream:
            if hashlib.file_digest(stream, algorithm).hexdigest() != digest:
                raise RuntimeError(f"{target.name} arrived with the wrong checksum")

    def _unpack(self, archive: Path) -> None:
        from torchvision.datasets.utils import extract_archive

        unpacked = Path(extract_archive(archive, archive.parent / "unpacked", remove_finished=True))
        for member in self.members:
            shutil.move(unpacked / member, archive.parent)
        shutil.rmtree(unpacked)


def damaged(path: Path, cause: object) -> InputError:
    """The error for a named set's file that cannot be read."""
    return InputError(f"{path} is damaged ({cause}). Delete it, and fedfair downloads it again.")


def data_folder(given: Path | None) -> Path:
    """The folder asked for, else `FEDFAIR_DATA`, else the user's cache."""
    return Path(given or os.environ.get("FEDFAIR_DATA") or "~/.cache/fedfair").expanduser()


@contextmanager
def offline() -> Iterator[None]:
    """Within this block, a data set that is not at hand is refused and never downloaded."""
    token = _OFFLINE.set(True)
    try:
        yield
    finally:
        _OFFLINE.reset(token)


@contextmanager
def downloading(name: str, folder: Path) -> Iterator[Path]:
    """Yield a scratch folder to download into. Its files move to `folder` only if the block succeeds."""
    if _OFFLINE.get():
        raise InputError(f"{name} is not in {folder}.")
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_SILENT_SECONDS)  # torchvision takes no timeout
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
    finally:
        socket.setdefaulttimeout(timeout)
