"""Benchmarks. `python -m bench` prints the table in docs/reference/performance.md."""
