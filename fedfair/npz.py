"""Reading an .npz file without unpickling anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as DamagedStream

from numpy.lib.npyio import NpzFile

from fedfair.errors import InputError

_DAMAGE = (OSError, ValueError, EOFError, LookupError, NotImplementedError, BadZipFile, DamagedStream)


@contextmanager
def reading_npz(path: Path, mend: str) -> Iterator[NpzFile]:
    """The arrays of `path`. If the block finds them missing or damaged, an `InputError` ends with `mend`."""
    try:
        with path.open("rb") as stream, NpzFile(stream, allow_pickle=False) as file:
            yield file
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path} ({error}). {mend}") from error
