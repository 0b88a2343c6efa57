"""The driving envs."""

__all__: list[str] = []
