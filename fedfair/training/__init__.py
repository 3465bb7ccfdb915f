"""Local training and scoring: the hot path. It knows nothing of Flower."""
