"""Hydra's config groups. Installed as `hrl.conf`."""
