"""Scores, gaps, gains, intervals and verdicts."""
