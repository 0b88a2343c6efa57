"""The parts of `hrl train`: progress, resuming and stop signals."""

__all__: list[str] = []
