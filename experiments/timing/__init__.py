"""The contenders and workloads of the benchmark."""
