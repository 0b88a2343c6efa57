"""Stable-Baselines3's arguments: policy names, schedules, and those that cannot work here."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

from stable_baselines3 import DQN, PPO
from stable_baselines3.common.type_aliases import Schedule

from hrl.errors import InputError
from hrl.runtime.checks import check_choice, check_positive

Constructor = TypeVar("Constructor", bound=Callable[..., None])

ENCODER_OF_POLICY = {"MultiInputPolicy": "auto", "MlpPolicy": "mlp", "CnnPolicy": "cnn"}

_NO_SDE = "gSDE adds noise to continuous actions, and options are discrete; use SB3's own PPO"
_OWN_RECORDS = "SB3's buffers hold neither the durations of options nor their ticks"

# For each, the values that ask for nothing, and why any other is refused.
_UNSUPPORTED: dict[str, tuple[tuple[Any, ...], str]] = {
    "use_sde": ((False,), _NO_SDE),
    "sde_sample_freq": ((-1,), _NO_SDE),
    "full_std": ((True,), _NO_SDE),
    "use_expln": ((False,), _NO_SDE),
    "squash_output": ((False,), _NO_SDE),
    "rollout_buffer_class": ((None,), _OWN_RECORDS),
    "rollout_buffer_kwargs": ((None, {}), _OWN_RECORDS),
    "replay_buffer_class": ((None,), _OWN_RECORDS),
    "replay_buffer_kwargs": ((None, {}), _OWN_RECORDS),
}


class UnavailableError(InputError, AttributeError):
    """An attribute of SB3's algorithms that ours lack. `hasattr` is false for it."""


class ConstantSchedule(float):
    """A number that can also be called as a schedule, as SB3's `clip_range` can."""

    def __call__(self, progress_remaining: float) -> float:
        return float(self)


def also_by_position(constructor: Constructor) -> Constructor:
    """Lets a constructor's keyword-only arguments be given in their order, as SB3's can be."""
    parameters = inspect.signature(constructor).parameters.values()
    names = [one.name for one in parameters if one.kind is not one.VAR_KEYWORD]

    @wraps(constructor)
    def by_name(*args: Any, **kwargs: Any) -> None:
        constructor(**dict(zip(names[: len(args)], args, strict=True)), **kwargs)

    return cast(Constructor, by_name)


def as_schedule(name: str, value: float | Schedule) -> Schedule:
    """A function of the share of the training that remains, from one or from a number above 0."""
    if callable(value):
        return value
    check_positive(name, value)
    return ConstantSchedule(value)


def refuse_unsupported(**arguments: Any) -> dict[str, Any]:
    """Raise for an argument that asks for what cannot work. Returns the other arguments."""
    for name in arguments.keys() & _UNSUPPORTED.keys():
        neutral, reason = _UNSUPPORTED[name]
        if arguments[name] not in neutral:
            raise InputError(f"{name}={arguments[name]!r} is not supported: {reason}")
    return {name: value for name, value in arguments.items() if name not in _UNSUPPORTED}


def refuse_unknown(owner: str, arguments: Mapping[str, Any], known: Collection[str] = ()) -> None:
    if unknown := [name for name in arguments if name not in known]:
        raise InputError(f"{owner} has no argument {', '.join(unknown)}")


def policy_name(policy: Any, names: Collection[str]) -> str | None:
    """The name of a policy that is given as one of `names`, or as one of SB3's stock classes."""
    if isinstance(policy, str):
        check_choice("policy", policy, names)
        return policy
    stock = [*PPO.policy_aliases.items(), *DQN.policy_aliases.items()]
    return next((name for name, kind in stock if kind is policy), None)
