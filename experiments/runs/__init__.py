"""A run's folder: its files, checkpoints and migrations."""

__all__: list[str] = []
