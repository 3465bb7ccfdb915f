"""The two ways a command ends badly, and the wording that they share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import FrozenInstanceError
from difflib import get_close_matches
from pathlib import Path
from traceback import extract_tb

_MOST_LISTED = 40


class InputError(ValueError):
    """Bad input. The message names the cause and the mend; the command line exits with status 2."""


class RunError(RuntimeError):
    """A run that began and could not finish; the command line exits with status 1."""


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a mistyped name, with the nearest real one and the full choice."""
    names = [str(each) for each in known]
    by_folded = {each.casefold(): each for each in names}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    more = f", and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    choice = f" Choose from: {', '.join(names[:_MOST_LISTED])}{more}." if names else " There are none to set."
    return InputError(f"Unknown {kind} {str(name)!r}.{hint}{choice}")


def described(error: BaseException) -> str:
    """An exception from a user's code on one line, with the place outside any library that raised it."""
    if isinstance(error, RunError):
        return str(error)
    frames = extract_tb(error.__traceback__)
    own = [frame for frame in frames if not _is_library(frame.filename)]
    place = ""
    if frames:  # with its folder if it is ours, as a user's file may have the same name
        last = (own or frames)[-1]
        place = f" ({'/'.join(Path(last.filename).parts[-1 if own else -2 :])}, line {last.lineno})"
    shared = "read-only" in str(error) or isinstance(error, FrozenInstanceError)
    hint = "; what fedfair hands over is shared, so change a copy: x = x + y, not x += y" if shared else ""
    return f"{type(error).__name__}: {error}{place}{hint}"


def _is_library(file: str) -> bool:
    return "site-packages" in file or file == "<string>" or Path(file).is_relative_to(Path(__file__).parent)


@contextmanager
def blaming(failure: str) -> Iterator[None]:
    """Turn what a plug-in raises into a `RunError` that opens with `failure`."""
    try:
        yield
    except InputError, RunError:
        raise
    except (Exception, SystemExit) as error:
        raise RunError(f"{failure}: {described(error)}.") from error
