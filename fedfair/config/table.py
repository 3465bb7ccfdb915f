"""What a user says about a table: which column means what, and the answers to its ambiguities."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from fedfair.config.base import Settings


def _as_text(value: Any) -> Any:
    # NumPy's scalars, which come with a value picked out of a DataFrame, have `item`.
    is_scalar = isinstance(value, int | float) or getattr(value, "ndim", None) == 0
    return str(value) if is_scalar else value


def as_texts(value: Any) -> Any:
    """A list from one value, several, or text with commas."""
    if value is None:
        return ()
    if isinstance(value := _as_text(value), str):
        return tuple(part.strip() for part in value.split(",") if part.strip())
    return tuple(map(_as_text, value)) if hasattr(value, "__iter__") else value


def _renames(pairs: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(old.strip(), new.strip()) for old, _, new in (pair.partition("=") for pair in pairs)]


def _checked_renames(pairs: tuple[str, ...]) -> tuple[str, ...]:
    if not all(old and new for old, new in _renames(pairs)):
        raise ValueError("it should be OLD=NEW")
    return pairs


def _respelled(name: object) -> object:
    """fairlearn's users type equalized_odds."""
    return name.replace("_", "-").replace("equalized", "equalised") if isinstance(name, str) else name


def _as_share(given: object) -> object:
    return float(given.strip()[:-1]) / 100 if isinstance(given, str) and given.strip().endswith("%") else given


Budget = Annotated[float, Field(ge=0), BeforeValidator(_as_share)]
GapMetric = Annotated[
    Literal["demographic-parity", "equal-opportunity", "equalised-odds", "predictive-parity"],
    BeforeValidator(_respelled),
]
Text = Annotated[str | None, BeforeValidator(_as_text)]
Texts = Annotated[tuple[str, ...], BeforeValidator(as_texts)]


class TableSettings(Settings):
    """How to read a table. Names and values match whatever their case and spacing."""

    label: Text = None
    """The column to predict. A named table knows its own."""
    task: Literal["auto", "classes", "regression"] = "auto"
    """Whether the label names classes or is a number to predict; auto takes a measurement for a number."""
    favourable: Text = None
    """The label's good outcomes, or a cut such as ">=50" or 10-20. By default yes or 1, unless that is adverse."""
    sensitive: Texts = ()
    """The columns whose groups should be treated alike. Several make their intersections."""
    privileged: Texts = ()
    """The privileged value of each sensitive column, or a cut such as ">=45" or 25-60; for one, several values."""
    split: str = Field(default="auto", pattern="^(auto|random|(group|time):.+)$")
    """How test rows are chosen: random, group:COLUMN or time:COLUMN; auto looks for ids that repeat, and dates."""
    test: Path | None = None
    """A file of rows to test on, in place of rows that are held out."""
    names: Texts = ()
    """The columns' names, for files that have none."""
    drop: Texts = ()
    """Columns that the model must not see."""
    keep: Texts = ()
    """Columns to keep although they give the label away."""
    rename: Annotated[Texts, AfterValidator(_checked_renames)] = ()
    """OLD=NEW for each column that some file calls by another name, such as Gender=sex."""
    categories: Texts = ()
    """Columns to read as categories, even if they look like numbers or ids. Short codes keep their letter case."""
    numbers: Texts = ()
    """Columns to read as numbers, even if they look like ids. Their other cells count as missing."""
    missing: Texts = ()
    """Further cell values that mean "missing", such as -999."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, for a file that does not show whether 1,234 is above or below two."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February, for a file whose dates do not show it."""
    sheet: Text = None
    """The sheet of a workbook. By default, the only one that has the label's column."""
    encoding: Text = None
    """A text file's encoding, such as cp1252, where the detected one garbles its letters."""

    @property
    def renames(self) -> dict[str, str]:
        """The new name of each old one."""
        return dict(_renames(self.rename))
