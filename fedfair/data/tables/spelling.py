"""When two pieces of text are the same name or the same value."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import SupportsIndex

from fedfair.errors import InputError, unknown

# "None", "unknown" and "-" are not here: in a column of words they are often real answers.
MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a", "nan", "nat", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
NO_NUMBER = MISSING | {"-", "--", "–", "—", "none", "nil", "missing", "unknown", "inf", "-inf", "infinity"}

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\xad\u200b\u200e\u200f\u2060\ufeff]")
_QUOTED = re.compile(r'^"([^"]*)"$')
_WHOLE = re.compile(r"^([+-]?\d+)[.,]00?$")
_DECIMAL_COMMA = re.compile(r"^([+-]?\d+),(\d\d?)$")


def tidy(cell: object) -> str:
    """`cell` as it is shown: plain characters, single spaces, and 12 for 12.0."""
    if (text := str(cell)).isascii() and text.isalnum():  # as most of a million ids are
        return text
    text = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).split())
    return _WHOLE.sub(r"\1", _QUOTED.sub(r"\1", text).strip())


def value_key(cell: object) -> str:
    """Equal for spellings of one value: Male, MALE and "male." share a key."""
    return _DECIMAL_COMMA.sub(r"\1.\2", tidy(cell).casefold().rstrip("."))


def name_key(name: object) -> str:
    """Equal for spellings of one column's name: "Loan amount" and loan_amount share a key."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", tidy(name).casefold().replace("_", " "))


def words_of(name: str) -> str:
    """A column's name as plain words: customerID gives "customer id"."""
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def match_column(name: str, columns: Iterable[str]) -> str | None:
    """The column that `name` means. An exact match wins, since a table may have both x and X."""
    names, key = list(columns), name_key(name)
    return name if name in names else next((each for each in names if name_key(each) == key), None)


def find_column(name: str, columns: Iterable[str], setting: str) -> str:
    """The column that `name` means, or an error that lists them all."""
    names = list(columns)
    if (found := match_column(name, names)) is None:
        raise unknown(f"{setting} column", name, names)
    return found


def find_columns(names: Sequence[str], columns: Iterable[str], setting: str) -> list[str]:
    """As `find_column`, for a list whose commas may belong to a single name."""
    known = list(columns)
    if len(names) > 1 and (whole := match_column(", ".join(names), known)):
        return [whole]
    found = [find_column(name, known, setting) for name in names]
    if setting == "sensitive" and len(set(found)) < len(found):
        raise InputError(f"--sensitive names a column twice ({listing(found)}). Name each once.")
    return found


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few `items`, for a sentence."""
    names = [str(each) for each in items]
    shown = ", ".join(name if len(name) <= 60 else f"{name[:57]}..." for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: SupportsIndex, noun: str) -> str:
    """ "1 row", "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
