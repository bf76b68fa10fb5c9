"""Benchmarks. Each runs as `python -m benchmarks.<name>` and times its peer in the same run."""
