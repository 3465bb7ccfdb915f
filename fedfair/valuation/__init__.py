"""Shapley values and the stopping test: pure functions on arrays."""

from fedfair.valuation.shapley import Method, Valuation, choose_method, shapley_values
from fedfair.valuation.stopping import settled_p_value
from fedfair.valuation.updates import largest_entries, same_length

__all__ = [
    "Method",
    "Valuation",
    "choose_method",
    "largest_entries",
    "same_length",
    "settled_p_value",
    "shapley_values",
]
