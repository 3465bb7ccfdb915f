"""One file for each kind of `share`. Each has a docstring for its report, `TAKES`, `share` and `example`."""
