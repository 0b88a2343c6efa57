"""Who owes what in traffic: conflict zones, the guarantee's assumptions, and their monitor."""

__all__: list[str] = []
