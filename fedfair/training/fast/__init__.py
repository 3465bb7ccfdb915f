"""Ways to train faster that change no result beyond rounding."""
