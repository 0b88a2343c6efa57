"""Handling of Stable-Baselines3's constructor arguments: policy names, schedules, refusals."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.type_aliases import Schedule

from hrl.errors import InputError
from hrl.runtime.checks import check_choice, check_positive

Constructor = TypeVar("Constructor", bound=Callable[..., None])

ENCODER_OF_POLICY = {"MultiInputPolicy": "auto", "MlpPolicy": "mlp", "CnnPolicy": "cnn"}

_BASE_ARGUMENTS = ("monitor_wrapper", "support_multi_env", "supported_action_spaces")  # SB3's

_NO_SDE = "these learners have no gSDE; use SB3's own PPO or SAC"
_OWN_RECORDS = "SB3's buffers hold neither the durations of options nor their ticks"
_ONLY_PPO = "only PPO's policy has it; for another learner, leave it out or make it null"

# For each argument, the values that leave its feature off, and why any other is refused.
_UNSUPPORTED: dict[str, tuple[tuple[Any, ...], str]] = {
    "use_sde": ((False,), _NO_SDE),
    "sde_sample_freq": ((-1,), _NO_SDE),
    "use_sde_at_warmup": ((False,), _NO_SDE),
    "action_noise": ((None,), "SAC explores by the entropy of its policy; raise ent_coef instead"),
    "action_units": ((None,), _ONLY_PPO),
    "full_std": ((True,), _NO_SDE),
    "use_expln": ((False,), _NO_SDE),
    "squash_output": ((False,), _NO_SDE),
    "rollout_buffer_class": ((None,), _OWN_RECORDS),
    "rollout_buffer_kwargs": ((None, {}), _OWN_RECORDS),
    "replay_buffer_class": ((None,), _OWN_RECORDS),
    "replay_buffer_kwargs": ((None, {}), _OWN_RECORDS),
}


class ConstantSchedule(float):
    """A number that can also be called as a schedule, as SB3's `clip_range` can."""

    def __call__(self, progress_remaining: float) -> float:
        return float(self)


def positional_as(stock: type) -> Callable[[Constructor], Constructor]:
    """Let a constructor's arguments be given by position, in the order of SB3's class `stock`."""
    names = ["self", *inspect.signature(stock).parameters]

    def decorate(constructor: Constructor) -> Constructor:
        @wraps(constructor)
        def by_name(*args: Any, **kwargs: Any) -> None:
            constructor(**dict(zip(names[: len(args)], args, strict=True)), **kwargs)

        return cast(Constructor, by_name)

    return decorate


def as_schedule(name: str, value: float | Schedule) -> Schedule:
    """A schedule, or a positive number as a constant one.

    A schedule is a function of the share of the training that remains, which falls from 1 to 0.
    """
    if callable(value):
        return value
    check_positive(name, value)
    return ConstantSchedule(value)


def refuse_unsupported(**arguments: Any) -> dict[str, Any]:
    """Raise if an argument asks for an SB3 feature that cannot work here. Returns the others."""
    for name in arguments.keys() & _UNSUPPORTED.keys():
        neutral, reason = _UNSUPPORTED[name]
        if arguments[name] not in neutral:
            raise InputError(f"{name}={arguments[name]!r} is not supported: {reason}")
    return {name: value for name, value in arguments.items() if name not in _UNSUPPORTED}


def refuse_unknown(owner: str, arguments: Mapping[str, Any], known: Collection[str] = ()) -> None:
    """Raise if one of `arguments` is not `known`. The message says that `owner` lacks it."""
    if unknown := [name for name in arguments if name not in known]:
        raise InputError(f"{owner} has no argument {', '.join(unknown)}")


def base_arguments(learner: Any, policy: Any, policy_kwargs: Any, others: Any) -> tuple[Any, Any]:
    """The policy and the checked keyword arguments that a learner's class gives `BaseAlgorithm`.

    One of SB3's stock policy classes stands for its name, and the name chooses the encoder.
    """
    arguments = refuse_unsupported(**others)
    refuse_unknown(learner.__name__, arguments, _BASE_ARGUMENTS)
    stock = [pair for kind in (PPO, DQN, SAC) for pair in kind.policy_aliases.items()]
    policy = next((name for name, kind in stock if kind is policy), policy)
    policy_kwargs = dict(policy_kwargs or {})
    if isinstance(policy, str):
        check_choice("policy", policy, learner.policy_aliases)
        if (encoder := ENCODER_OF_POLICY.get(policy, "auto")) != "auto":
            policy_kwargs.setdefault("encoder", encoder)
    return policy, arguments | {"policy_kwargs": policy_kwargs}
