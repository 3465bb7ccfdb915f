"""A column as categories: its distinct values, however each was spelled."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedfair.data.tables.spelling import MISSING, tidy, value_key
from fedfair.errors import unknown
from fedfair.vectors import Ints

_NO = ("0", "no", "false", "n", "f", "non", "nein", "falsch", "faux")
_YES = ("1", "yes", "true", "y", "t", "oui", "ja", "wahr", "vrai", "sí", "si")
_INITIALS = {"f": "female", "m": "male"}
_LONGEST_CODE = 3
_TRUTH = dict.fromkeys(_NO, False) | dict.fromkeys(_YES, True)


@dataclass(frozen=True)
class Values:
    """Each row's code, -1 where it is missing, and the names that the codes stand for."""

    codes: Ints
    names: tuple[str, ...]
    respelled: tuple[tuple[str, str], ...] = ()
    """Rarer spellings, each with the name that it was counted under."""

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def codes_among(self, names: tuple[str, ...]) -> Ints:
        """Each row's code among other `names`: -1 where it is missing or not one of them."""
        finder = Finder(names)
        return recode(self.codes, [finder.get(name) for name in self.names])


class Finder:
    """Finds a value among `names`, in any spelling."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names, self._exact = names, {name: code for code, name in enumerate(names)}
        self._codes = {value_key(name): code for code, name in enumerate(names)}
        for initial, word in _INITIALS.items():
            if word in self._codes:
                self._codes.setdefault(initial, self._codes[word])
            elif self._codes.keys() >= _INITIALS.keys():
                self._codes[word] = self._codes[initial]
        if is_yes_no(names):
            by_truth = {_TRUTH[key]: code for key, code in self._codes.items()}
            self._codes = {word: by_truth[truth] for word, truth in _TRUTH.items()}

    def get(self, value: str) -> int:
        return self._exact.get(value, self._codes.get(value_key(value), -1))

    def require(self, value: str, kind: str) -> int:
        if (code := self.get(value)) < 0:
            raise unknown(kind, value, self._names)
        return code


def read_values(cells: pd.Series, missing: Collection[str] = MISSING, *, are_codes: bool = False) -> Values:
    """The values of `cells` in natural order, each under its commonest spelling. Short codes keep their case."""
    raw_codes, raw = pd.factorize(cells)
    spellings = [tidy(each) for each in raw]
    keys = [value_key(each) for each in spellings]
    present = set(keys).difference(missing)
    if are_codes or len(present) == 1:  # AA, Aa and aa must not all become one
        short = {key for key in present if len(key) <= _LONGEST_CODE and key not in {*_TRUTH, *_INITIALS}}
        keys = [own if key in short and own.isalpha() else key for key, own in zip(keys, spellings, strict=True)]
        present = {key for key, own in zip(keys, spellings, strict=True) if value_key(own) not in missing}
    # One site's yes/no is another's 1/0. Letters such as N and Y beside words could be codes of their own.
    if len(present) > 2 and present <= _TRUTH.keys() and _come_in_pairs(present):
        keys = [str(int(_TRUTH[key])) if key in present else key for key in keys]
        present = {"0", "1"}
    if present.intersection(_INITIALS.values()):
        keys = [_INITIALS.get(key, key) if key in present else key for key in keys]
        present = set(keys).difference(missing)
    uses: dict[str, Counter[str]] = {key: Counter() for key in sorted(present, key=natural_order)}
    for key, spelling, count in zip(
        keys, spellings, np.bincount(raw_codes + 1, minlength=len(raw) + 1)[1:], strict=True
    ):
        if key in uses:
            uses[key][spelling] += int(count)
    names = {key: min(seen, key=lambda each: (-seen[each], each)) for key, seen in uses.items()}
    code_of = {key: code for code, key in enumerate(uses)}
    return Values(
        recode(raw_codes, [code_of.get(key, -1) for key in keys]),
        tuple(names.values()),
        tuple((each, names[key]) for key, seen in uses.items() for each in seen if each != names[key]),
    )


def recode(codes: Ints, new_codes: Collection[int]) -> Ints:
    """`new_codes[code]` for each code, keeping -1."""
    return np.array([*new_codes, -1], dtype=np.int64)[codes]


def is_yes_no(names: tuple[str, ...]) -> bool:
    return len(names) == 2 and {_TRUTH.get(value_key(name)) for name in names} == {False, True}


def natural_order(text: str) -> list[tuple[int, str]]:
    """A sort key under which site2 comes before site10."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.split(r"(\d+)", text)]


def _come_in_pairs(keys: set[str]) -> bool:
    letters = {key for key in keys if key.isalpha() and len(key) == 1}
    both = {_TRUTH[key] for key in keys} == {False, True}
    return both and (letters in (set(), {"n", "y"}, {"f", "t"}) or letters <= {key[0] for key in keys - letters})
