"""The typed config, and building objects from it."""

__all__: list[str] = []
