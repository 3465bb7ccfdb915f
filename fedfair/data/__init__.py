"""Data sets, users' files, partitions, corruptions and streams."""
