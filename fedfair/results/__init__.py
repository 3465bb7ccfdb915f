"""Metrics, the run folder, tables, plots and reports."""
