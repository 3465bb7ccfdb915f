"""The papers' experiments as TOML, and the benchmarks."""
