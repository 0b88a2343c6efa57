"""Choosing the agent to evaluate, and testing it on the test split."""

__all__: list[str] = []
