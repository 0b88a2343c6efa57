"""The folder of a run: writing it safely, and reading it in any format without trusting it."""

__all__: list[str] = []
