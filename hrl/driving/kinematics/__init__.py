"""The state of traffic, and the geometry and motion that all driving kernels share."""

__all__: list[str] = []
