"""`as_vec_env`: checks the env that a learner is given, and turns it into a `VecEnv`."""

from typing import Any

import gymnasium as gym
from stable_baselines3.common.base_class import maybe_make_env
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor, is_vecenv_wrapped

from hrl.errors import InputError
from hrl.options import OptionsWrapper
from hrl.options.batches.env_access import get_attribute
from hrl.options.decision_feed import DecisionFeed
from hrl.spaces import Choices, has_mask


class _AddedMonitor(Monitor[Any, Any]):
    """The `Monitor` that a single env gets, as in Stable-Baselines3, for callbacks to read."""

    @property
    def option_gamma(self) -> float:
        """The options layer's γ. Gymnasium 0.29 would warn if it were read through here."""
        return get_attribute(self.env, "option_gamma")


def as_vec_env(env: GymEnv | str, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
    """`env` as a `VecEnv` of the options layer. The id of an env without options gives a flat one.

    Unlike in Stable-Baselines3, images are not transposed: the networks take either order, and the
    observations must match those of the ticks.
    """
    if isinstance(env, str):
        env = _make(env, verbose)
    if not isinstance(env, VecEnv | gym.Env):
        raise InputError(f"expected a Gymnasium env, its id or a VecEnv, got {type(env).__name__}")
    if not has_mask(env.observation_space):
        raise InputError(
            "expected an env of the options layer, whose observation has obs and mask, got "
            f"{env.observation_space}; wrap it in OptionsWrapper, with planner=None for a flat "
            "policy"
        )
    _check_mask_fits(env.observation_space, env.action_space)
    if not isinstance(env, VecEnv):
        needs_monitor = monitor_wrapper and not is_wrapped(env, Monitor)
        return DummyVecEnv([lambda: _AddedMonitor(env) if needs_monitor else env])
    if isinstance(env.unwrapped, DecisionFeed) and env.unwrapped is not env:
        raise InputError(f"a feed is never stepped, so {type(env).__name__} cannot wrap it")
    return env


def has_users_monitor(env: VecEnv) -> bool:
    """Whether the user has wrapped `env` in a `Monitor` or `VecMonitor`, whose episodes are logged.

    An `_AddedMonitor` is not used for the log, since it sums rewards that are discounted within
    options.
    """
    if is_vecenv_wrapped(env, VecMonitor):
        return True
    return env.env_is_wrapped(Monitor)[0] and not env.env_is_wrapped(_AddedMonitor)[0]


def check_same_spaces(env: VecEnv, observations: gym.Space[Any], actions: gym.Space[Any]) -> None:
    """Refuse an env whose spaces are not those of a learner's policy."""
    for kind, ours, theirs in (
        ("Observation", observations, env.observation_space),
        ("Action", actions, env.action_space),
    ):
        if ours != theirs:
            raise InputError(f"{kind} spaces do not match: expected {ours}, got {theirs}")


def _make(env_id: str, verbose: int) -> GymEnv:
    try:
        env: Any = maybe_make_env(env_id, verbose)
    except gym.error.Error as error:
        raise InputError(f"cannot make the env {env_id!r}: {error}") from error
    return env if has_mask(env.observation_space) else OptionsWrapper(env, None)


def _check_mask_fits(observations: Any, actions: gym.Space[Any]) -> None:
    (options,) = observations["mask"].shape
    discrete = isinstance(actions, gym.spaces.Discrete)
    expected = actions.n if isinstance(actions, Choices) else 1
    if actions != gym.spaces.Discrete(options) if discrete else options != expected:
        raise InputError(
            f"a wrapper outside the options layer changes the actions to {actions}, which the mask "
            f"of {options} does not fit; put it around the low-level env instead"
        )
