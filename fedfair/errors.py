"""The two ways a command ends badly, and the wording that they share."""

from collections.abc import Iterable
from difflib import get_close_matches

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
