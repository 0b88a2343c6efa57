"""The kernels of `TrafficPlanner`."""

__all__: list[str] = []
