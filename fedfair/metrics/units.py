"""How each metric's scores are shown. Stored scores always rise with quality, so an error is stored negated."""

from math import inf
from typing import NamedTuple


class Unit(NamedTuple):
    name: str
    scale: float
    """The factor on a difference between scores, such as a gain."""
    level_scale: float
    """The factor on a score itself."""
    style: str
    sign: str
    """What follows a shown score."""
    step: str
    """What a shown difference is counted in."""
    lowest: float = 0
    highest: float = 1
    """The range of a stored score."""

    @property
    def axis(self) -> str:
        return f"{self.name} ({self.sign})" if self.sign else self.name

    def level(self, score: float) -> str:
        return format(score * self.level_scale, self.style) + self.sign

    def change(self, difference: float) -> str:
        return format(difference * self.scale, f"+z{self.style}")


_UNITS = {
    "accuracy": Unit("accuracy", 100, 100, ".1f", "%", "points"),
    "balanced-accuracy": Unit("balanced accuracy", 100, 100, ".1f", "%", "points"),
    "macro-f1": Unit("macro-F1", 100, 100, ".1f", "%", "points"),
    "auc": Unit("AUC", 100, 100, ".1f", "%", "points"),
    "r2": Unit("R²", 100, 100, ".1f", "%", "points", -inf, 1),
    "neg-mape": Unit("MAPE", 100, -100, ".2f", "%", "points", -inf, 0),
    "return": Unit("return", 1, 1, ".1f", "", "points of return", -inf, inf),
}


def unit_of(metric: str) -> Unit:
    """A user's own score is shown as it is."""
    return _UNITS.get(metric) or Unit(metric, 1, 1, ".3f", "", f"units of {metric}", -inf, inf)
