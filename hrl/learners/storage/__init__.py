"""Saving and loading learners: the methods, the format of the zip file, and the pickles in it."""

__all__: list[str] = []
