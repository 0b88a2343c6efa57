"""The config: its keys and defaults as dataclasses, and the building of objects from it.

Hydra's output and a run's `config.yaml` are plain data: nested dicts and lists.
`schema.root.parse_config` turns either into a `Config`, which is what the commands work with.
"""

__all__: list[str] = []
