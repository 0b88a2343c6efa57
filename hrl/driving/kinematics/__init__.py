"""The base of all driving kernels: traffic as arrays, geometry, motion and the neighbour search."""

__all__: list[str] = []
