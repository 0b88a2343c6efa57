"""`SCHEMAS`: the keys of each option of the config groups. They are its component's settings."""

from dataclasses import asdict, dataclass
from typing import Any, get_type_hints

from experiments.config.schema.derived import Key, schema
from experiments.config.schema.discriminators import FrozenConfig
from experiments.config.schema.envs import DataConfig, EpisodesSettings, GameSettings, GymSettings
from experiments.config.schema.root import HydraRoot
from hrl.settings import (
    discriminators,
    driving,
    learners,
    networks,
    planners,
    rule_drivers,
    shields,
)
from hrl.settings.atari import AtariSettings

_SHIELD = schema(shields.ShieldSettings, target="planners.Shield")
_FORESIGHT = schema(shields.ForesightSettings, target="planners.Foresight")
_GUARANTEE = schema(shields.GuaranteeSettings, target="planners.Guarantee")
_LOOK_AHEAD = schema(shields.LookAheadSettings, target="planners.atari.LookAhead")
_OBSERVER = schema(driving.ObserverSettings, target="hrl.driving.Observer")
_TICK_NET = schema(networks.TickNetSettings, target=None)

_DRIVING_TASK: dict[str, Any] = {
    "num_envs": Key(int),
    "observer": Key(Any, _OBSERVER()),
    "select": Key(dict[str, float]),
}
_AS_IN_THE_PRESET: dict[str, Any] = {
    name: Key(kind | None, None) for name, kind in get_type_hints(AtariSettings).items()
}

_RULES: dict[str, Any] = {
    "rules": Key(list[Any], [], "safety rules of your own, as import paths or `_target_`s."),
    "comfort_rules": Key(list[Any], [], "rules of your own that give way in an emergency."),
}
_CHECKS: dict[str, Any] = {
    "shield": Key(Any, _SHIELD()),
    "foresight": Key(_FORESIGHT | None, _FORESIGHT()),
    "guarantee": Key(_GUARANTEE | None, None, "as for `planner=guaranteed`; null for no promise."),
    **_RULES,
}
# Learned options have those keys in any env, so a command looks whether they have been changed.
DEFAULT_CHECKS = {
    name: asdict(key.default) if isinstance(key.default, _SHIELD | _FORESIGHT) else key.default
    for name, key in _CHECKS.items()
}
_VELOCITY: dict[str, Any] = _CHECKS | {"foresight": Key(_FORESIGHT | None, None)}
_FROM = "a run whose options to take. The keys for finding options then get that run's values."
_LEARNED: dict[str, Any] = _CHECKS | {
    "from": Key(str | None, None, _FROM),
    "smooth": Key(bool, False, "behind a driving shield, whether the options are ramps."),
}


@dataclass(frozen=True, kw_only=True)
class PolicyConfig(networks.PolicySettings):
    """`policy=network`, which holds the learner's `policy_kwargs`.

    Args:
        model: for PPO, the import path of a whole network of your own, with its value head.
        ordered: test with the mean option, not the likeliest; null leaves it to the planner.
    """

    model: str | None = None
    ordered: bool | None = None


_POLICY = schema(PolicyConfig, target=None)


@dataclass(init=False)
class ScaledPolicyConfig(_POLICY):  # type: ignore[misc, valid-type]
    """PPO's network for continuous actions of different sizes.

    Args:
        action_units: a typical size of each entry of an action, in which the network counts.
    """

    action_units: list[float] | None = None


# A YAML file starts from one of these by naming `NAME_defaults` in its defaults list.
SCHEMAS: dict[str, type] = {
    "config": HydraRoot,
    "data": DataConfig,
    "driving": schema(driving.DrivingSettings, **_DRIVING_TASK),
    "steering": schema(driving.SteeringSettings, **_DRIVING_TASK),
    "shared_driving": schema(driving.SharedDrivingSettings, window_ticks=Key(int), **_DRIVING_TASK),
    "traffic": schema(driving.TrafficEnvSettings, window_ticks=Key(int), **_DRIVING_TASK),
    "gym": schema(GymSettings),
    "atari": schema(GameSettings, EpisodesSettings, AtariSettings, **_AS_IN_THE_PRESET),
    "velocity": schema(planners.VelocitySettings, **_VELOCITY),
    "lanes": schema(planners.LaneSettings, shield=Key(Any, _FORESIGHT()), **_RULES),
    "reservations": schema(planners.TrafficSettings, **_RULES),
    "repeat": schema(planners.RepeatSettings),
    "macros": schema(planners.MacroSettings, shield=Key(Any, None)),
    "vocabulary": schema(planners.VocabularySettings, **_LEARNED),
    "latent": schema(planners.LatentSettings, **_LEARNED),
    "look_ahead": _LOOK_AHEAD,
    "network": _POLICY,
    "scaled_network": ScaledPolicyConfig,
    "rule": schema(rule_drivers.CruiseSettings),
    "idm": schema(rule_drivers.IdmSettings),
    "lane_follower": schema(rule_drivers.LaneFollowerSettings),
    "ppo": schema(learners.PpoSettings),
    "dqn": schema(learners.DqnSettings),
    "sac": schema(learners.SacSettings),
    "gail": schema(discriminators.GailSettings, net=Key(_TICK_NET, _TICK_NET())),
    "any_net": schema(discriminators.GailSettings, net=Key(Any)),
    "airl": schema(discriminators.DiscriminatorSettings, net=Key(_TICK_NET, _TICK_NET())),
    "frozen": FrozenConfig,
    "constant": schema(discriminators.ConstantSettings),
}
