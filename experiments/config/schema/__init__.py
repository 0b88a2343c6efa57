"""Every config key, with its type, its default and its description.

The YAML files in `conf/` start from these defaults, and hold only what they change. A key that is
an argument of a library class has that class's default. The classes are not imported here, since
`hrl --help` would wait for torch; tests/experiments/test_config.py holds the defaults equal.

Hydra checks the types, and the constructors check the values.
"""

from experiments.config.schema.discriminators import (
    AirlConfig,
    AnyNetGailConfig,
    ConstantConfig,
    FrozenConfig,
    GailConfig,
)
from experiments.config.schema.envs import (
    AtariConfig,
    DataConfig,
    DrivingConfig,
    GymConfig,
    SharedDrivingConfig,
    SteeringConfig,
)
from experiments.config.schema.learners import (
    DqnConfig,
    LaneFollowerConfig,
    PolicyConfig,
    PpoConfig,
    RuleConfig,
    SacConfig,
    ScaledPolicyConfig,
)
from experiments.config.schema.planners import (
    LanesConfig,
    LatentConfig,
    MacrosConfig,
    RepeatConfig,
    VelocityConfig,
    VocabularyConfig,
)
from experiments.config.schema.root import Config, HydraRoot, parse_config

__all__ = ["SCHEMAS", "Config", "parse_config"]

# A YAML file starts from one of these by naming `NAME_defaults` in its defaults list.
SCHEMAS: dict[str, type] = {
    "config": HydraRoot,
    "data": DataConfig,
    "driving": DrivingConfig,
    "steering": SteeringConfig,
    "shared_driving": SharedDrivingConfig,
    "gym": GymConfig,
    "atari": AtariConfig,
    "velocity": VelocityConfig,
    "lanes": LanesConfig,
    "repeat": RepeatConfig,
    "macros": MacrosConfig,
    "vocabulary": VocabularyConfig,
    "latent": LatentConfig,
    "network": PolicyConfig,
    "scaled_network": ScaledPolicyConfig,
    "rule": RuleConfig,
    "lane_follower": LaneFollowerConfig,
    "ppo": PpoConfig,
    "dqn": DqnConfig,
    "sac": SacConfig,
    "gail": GailConfig,
    "any_net": AnyNetGailConfig,
    "airl": AirlConfig,
    "frozen": FrozenConfig,
    "constant": ConstantConfig,
}
