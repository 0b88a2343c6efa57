"""Velocity options, shields and rule-based drivers for the envs of `hrl.driving`."""

__all__: list[str] = []
