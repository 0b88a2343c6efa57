"""Saving and loading learners."""

__all__: list[str] = []
