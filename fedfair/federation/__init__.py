"""Strategies, clients and the round between them. Nothing here knows of Flower."""
