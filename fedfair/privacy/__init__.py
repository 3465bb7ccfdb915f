"""Differential privacy for each member's rows. See docs/privacy.md."""
