"""Shields: safety checks that mask the options which would lead to a collision."""

__all__: list[str] = []
