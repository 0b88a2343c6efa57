"""Hydra's config groups. Installed as `hrl.conf`."""

__all__: list[str] = []
