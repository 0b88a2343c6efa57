"""Random and constant policies, and the interfaces of policies that draw their choices."""

__all__: list[str] = []
