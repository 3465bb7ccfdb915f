"""Compressed files, and the limit on what they may expand to."""

import bz2
import gzip
import lzma
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from fedfair.errors import InputError

_ALWAYS_ALLOWED = 2_000_000_000
_MOST_COMPRESSION = 20
_MOST_TEXT = 1_000_000_000
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PACKED = (*_OPENERS, ".zip")
DAMAGED = (BadZipFile, EOFError, lzma.LZMAError, zlib.error)


def check_expansion(path: Path, expanded: int) -> None:
    """Raise `InputError` if the bytes that the file's header announces are far more than the file suggests."""
    limit = max(_ALWAYS_ALLOWED, _MOST_COMPRESSION * path.stat().st_size)
    if expanded > limit:
        raise InputError(
            f"{path.name} would expand to {expanded / 1e9:,.1f} GB, and the limit for a file of its size is "
            f"{limit / 1e9:,.1f} GB. Use a sample of its rows."
        )


def unpacked(path: Path) -> bytes:
    """The bytes of a file, or of the one file that it packs."""
    if (suffix := path.suffix.lower()) not in PACKED:
        return path.read_bytes()
    with _OPENERS.get(suffix, _only_member)(path) as stream:
        # No header can be trusted for the size, and seeking finds it without keeping a byte.
        if stream.seek(_MOST_TEXT) >= _MOST_TEXT:
            raise InputError(f"{path.name} expands to over {_MOST_TEXT / 1e6:,.0f} MB. Use a sample, or Parquet.")
        stream.seek(0)
        return bytes(stream.read())


def _only_member(path: Path) -> Any:
    with ZipFile(path) as archive:
        files = [each for each in archive.infolist() if not each.is_dir() and Path(each.filename).name[0] != "."]
        if len(files) != 1 or files[0].flag_bits & 1:
            raise InputError(f"{path.name} must hold just one table, with no password. Unpack it, and give the folder.")
        return archive.open(files[0])
