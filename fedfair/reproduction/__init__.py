"""`reproduce`: presets, their jobs and their tables."""
