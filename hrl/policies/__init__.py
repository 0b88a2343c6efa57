"""Random and constant policies, and the interfaces of policies that come from a network."""

__all__: list[str] = []
