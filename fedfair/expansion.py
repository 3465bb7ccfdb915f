"""The limit on what a compressed file may expand to."""

from pathlib import Path

from fedfair.errors import InputError

_ALWAYS_ALLOWED = 2_000_000_000
_MOST_COMPRESSION = 20


def check_expansion(path: Path, expanded: int) -> None:
    """Raise `InputError` if the bytes that the file's header announces are far more than the file suggests."""
    limit = max(_ALWAYS_ALLOWED, _MOST_COMPRESSION * path.stat().st_size)
    if expanded > limit:
        raise InputError(
            f"{path.name} would expand to {expanded / 1e9:,.1f} GB, and the limit for a file of its size is "
            f"{limit / 1e9:,.1f} GB. Use a sample of its rows."
        )
