"""Policies that need no network, and the interface of those that sample their choices."""

__all__: list[str] = []
