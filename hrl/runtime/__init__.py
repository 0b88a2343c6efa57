"""Utilities for the other packages: compiling, threads, saved state and argument checks."""

__all__: list[str] = []
