"""Games, the samplers that solve them, and the stopping test: pure functions on arrays. See docs/valuation.md."""

from fedfair.valuation.games import Game, validation_game
from fedfair.valuation.samplers import Sampler, Truncation, Valuation, check_sampler, game_values
from fedfair.valuation.shapley import Method, choose_method, shapley_values
from fedfair.valuation.solutions import solve_game
from fedfair.valuation.stopping import settled_p_value
from fedfair.valuation.updates import capping, largest_entries, lengths, levelling, relatedness, scaled

__all__ = [
    "Game",
    "Method",
    "Sampler",
    "Truncation",
    "Valuation",
    "capping",
    "check_sampler",
    "choose_method",
    "game_values",
    "largest_entries",
    "lengths",
    "levelling",
    "relatedness",
    "scaled",
    "settled_p_value",
    "shapley_values",
    "solve_game",
    "validation_game",
]
