"""The type of every config key. Defaults live in `conf/`, and constructors check the values.

A key that release 1.0.0 did not have needs a default here too, since users' own YAML files lack it.
"""

from experiments.config.schema import discriminators, envs, learners, planners
from experiments.config.schema.root import Config

__all__ = ["SCHEMAS", "Config"]

SCHEMAS = {
    "config": Config,
    "driving": envs.DrivingSchema,
    "shared_driving": envs.SharedDrivingSchema,
    "gym": envs.GymSchema,
    "atari": envs.AtariSchema,
    "velocity": planners.VelocitySchema,
    "repeat": planners.RepeatSchema,
    "macros": planners.MacrosSchema,
    "network": learners.PolicySchema,
    "rule": learners.RuleSchema,
    "ppo": learners.PpoSchema,
    "dqn": learners.DqnSchema,
    "gail": discriminators.GailSchema,
    "any_net": discriminators.AnyNetSchema,
    "airl": discriminators.AirlSchema,
    "frozen": discriminators.FrozenSchema,
    "constant": discriminators.ConstantSchema,
}
