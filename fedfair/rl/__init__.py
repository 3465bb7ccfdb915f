"""Reinforcement learning: environments, the DQN client, its replay and their settings."""
