"""The YAML files of Hydra's config groups, installed as `hrl.conf`.

Each holds only what it changes. The keys, their defaults and their descriptions are the
dataclasses of `experiments.config.schema`, which a file starts from by naming `NAME_defaults`.
"""

__all__: list[str] = []
