"""From the config group `data` to the recordings that train, validate and test a driver."""

__all__: list[str] = []
