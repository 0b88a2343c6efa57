"""The config names that YAML files written for release 1.0.0 have in their defaults lists.

In that release the schemas held only types, and the defaults stood in YAML.
"""

from dataclasses import fields, is_dataclass
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING, OmegaConf

from experiments.config.schema import SCHEMAS
from experiments.config.schema.discriminators import LearnedConfig, TickNetConfig
from experiments.config.schema.envs import DrivingConfig

# Files of that release cannot set the keys that came later, so these keep their defaults. A key
# has its schema's name in front where another schema had such a key then.
_LATER_KEYS = (
    *("by_site", "fixed_noops", "skip_stops_at_lost_life", "vec_normalize"),
    *("demo_stride", "clip_demos", "past_share", "expert_share", "retrain", "retrain_rounds"),
    *("absorbing_margin", "keep_best_from", "prioritized", "ram_bits"),
    *("features", "rules", "comfort_rules", "PolicyConfig.model", "search", "table"),
    *("name", "tracker", "init", "HydraRoot.test", "trajectories", "demos_format"),
    *("full_stop", "foresight", "guarantee", "samples", "strict_demos", "parked_egos", "strict"),
    *("clip_features", "use_masks", "AtariConfig.select_by_return"),
)
_LATER_SCHEMAS = {"vocabulary", "latent"}
_SHARED_KEYS = {"learned": LearnedConfig, "tick_net": TickNetConfig, "driving_keys": DrivingConfig}


def register_release_1_names() -> None:
    """Register each `NAME_schema`, and the sets of shared keys, which have no schema."""
    store = ConfigStore.instance()
    for name in SCHEMAS.keys() - _LATER_SCHEMAS:
        store.store(name=f"{name}_schema", node=_types_only(SCHEMAS[name]))
    for name, schema in _SHARED_KEYS.items():
        keys: Any = OmegaConf.to_container(OmegaConf.structured(schema))
        store.store(name=name, node={key: value for key, value in keys.items() if value != MISSING})


def _types_only(schema: Any) -> Any:
    """A schema that sets no values, so that it may stand anywhere in a defaults list."""
    later = {key.removeprefix(f"{schema.__name__}.") for key in _LATER_KEYS}
    parts = {f.name: f.default_factory for f in fields(schema) if f.name not in later}
    return schema(**{k: _types_only(v) if is_dataclass(v) else MISSING for k, v in parts.items()})
