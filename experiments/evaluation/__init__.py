"""The agent to evaluate, and its test."""

__all__: list[str] = []
