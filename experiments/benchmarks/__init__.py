"""The speed benchmarks of `hrl bench`."""

__all__: list[str] = []
