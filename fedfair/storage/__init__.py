"""Folders, locks and atomic files; and reading results back."""
