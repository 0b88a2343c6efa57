"""The steps of `hrl train` that need more than a few lines, such as checkpoints and resuming."""

__all__: list[str] = []
