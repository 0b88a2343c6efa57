"""The driving envs: `speed` has one controlled vehicle a scene, and `shared` has many."""

__all__: list[str] = []
