"""The folder of a run: writing it safely, reading it in any format, and comparing runs."""

__all__: list[str] = []
