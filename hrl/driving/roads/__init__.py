"""Road maps."""

__all__: list[str] = []
