"""Helpers of `hrl train`: keeping checkpoints and logs, resuming, and deferring stop signals."""

__all__: list[str] = []
