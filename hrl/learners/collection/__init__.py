"""Collecting experience for a learner."""

__all__: list[str] = []
