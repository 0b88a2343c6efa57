"""Closed-loop evaluation of driving policies, and the benchmark's metrics."""

__all__: list[str] = []
