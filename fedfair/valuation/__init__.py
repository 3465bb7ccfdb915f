"""Games, the samplers that solve them, and the stopping test: pure functions on arrays. See docs/valuation.md."""

from fedfair.valuation.games import Game, validation_game
from fedfair.valuation.samplers import Sampler, Truncation, Valuation, check_sampler, game_values
from fedfair.valuation.shapley import Method, choose_method, shapley_values
from fedfair.valuation.stopping import settled_p_value
from fedfair.valuation.updates import capped, largest_entries, lengths, relatedness, same_length

__all__ = [
    "Game",
    "Method",
    "Sampler",
    "Truncation",
    "Valuation",
    "capped",
    "check_sampler",
    "choose_method",
    "game_values",
    "largest_entries",
    "lengths",
    "relatedness",
    "same_length",
    "settled_p_value",
    "shapley_values",
    "validation_game",
]
