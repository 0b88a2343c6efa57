"""Closed-loop evaluation of drivers, and its metrics."""

__all__: list[str] = []
