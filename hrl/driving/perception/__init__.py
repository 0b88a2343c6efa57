"""What a driving policy observes."""

__all__: list[str] = []
