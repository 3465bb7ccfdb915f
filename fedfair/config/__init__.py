"""Every setting, its default and its check, once. Flags, TOML and Python all build these models."""
