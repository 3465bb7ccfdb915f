"""`run` and `compare`: resolve the settings, set up, train round by round, and record."""
