"""Measurements that take too long for a test."""

__all__: list[str] = []
