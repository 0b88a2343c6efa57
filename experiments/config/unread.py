"""Refusing a setting that was typed, if the command or the chosen components would not read it.

Turning something off is never refused, since it stays off whether that is read or not. So one
list such as `report=false train.rounds=0` can go to several commands.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from experiments.config.allowed import OWN_TARGETS
from experiments.config.command_line import command_line_of
from experiments.config.instantiate import Component
from experiments.config.keys import ABSENT, get, is_under
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.config.schema.discriminators import FrozenConfig
from hrl.errors import InputError
from hrl.settings.shields import ForesightSettings

_TRAINING = "train search bench"  # `bench` times a training with its own settings
_RUNNING = f"{_TRAINING} evaluate demos audit"
_BUILDING = f"{_RUNNING} export"
_ANY = f"{_BUILDING} inspect report replay"

# The commands that read each key or group. The longest entry that a key lies under counts.
READERS = {
    key: commands.split()
    for keys, commands in {
        "out seed threads device trust resume init": _ANY,  # the last two have checks of their own
        "experiment": f"{_BUILDING} inspect",
        "run": f"{_BUILDING} replay",
        "checkpoint planner policy forecast smooth redecide_forced deterministic": _BUILDING,
        "env._target_ env.id env.kwargs env.observer env.use_masks": _BUILDING,  # for the spaces
        "learner._target_ discriminator._target_": _BUILDING,  # the code of a run may have moved
        "env": _RUNNING,
        "data": f"{_RUNNING} inspect",
        "data.path data.map": f"{_RUNNING} inspect replay",  # they may have moved
        "learner discriminator reward train demo_stride demo_actions": f"{_TRAINING} audit",
        "env.select env.select_by_return env.start_jitter_ticks": f"{_TRAINING} audit",
        "env.window_ticks": f"{_TRAINING} audit",
        "audit": f"{_TRAINING} audit",  # a run keeps these for its audit
        "cloning option_critic test": _TRAINING,
        "name tracker trajectories decisions samples": f"{_TRAINING} evaluate audit",
        "clip_demos strict_demos": f"{_TRAINING} evaluate audit",
        "report demos": f"{_TRAINING} evaluate audit inspect",
        "video": f"{_TRAINING} evaluate",
        "audit.reward audit.weights": "audit",
        "model vec_normalize": "evaluate demos audit",
        "search": "train search",
        "bench imitation_python": "bench",
        "demos_format": "demos",
        "against": "audit replay",
        "episodes what_if": "replay",
        "runs table": "report",
        "output": "inspect",
    }.items()
    for key in keys.split()
}
_OFF_IS_A_REQUEST = (
    *("deterministic", "test", "data.by_site", "clip_demos", "demo_actions"),
    *(f"planner.foresight.{key}" for key in vars(ForesightSettings())),
)
_ONLY_TO_RETRAIN = (
    *("learner", "train", "name", "tracker", "trajectories", "samples", "deterministic"),
    "decisions",
    *("audit.retrain_rounds", "env.start_jitter_ticks", "env.window_ticks"),
    *("env.select", "env.select_by_return"),
)
_CONSTANT = "discriminators.Constant"
# In one of our classes: its place, a key, the values of that with which it ignores others, those.
_MODES: tuple[tuple[str, str, tuple[Any, ...], str], ...] = (
    ("planner.shield", "shape", ("box", "circle"), "circles"),
    ("env", "observation", ("ram",), "size grey resize channels_first"),
    ("env", "observation", ("screen",), "ram_bytes ram_bits"),
    ("discriminator", "absorbing_ticks", (0,), "absorbing_margin"),
)


def check_commands_keys(command: str, config: Config, followed: Iterable[str] = ()) -> None:
    """Refuse a typed key that the command never reads. Other settings take up those `followed`."""
    takes_any_data = config.env.target not in OWN_TARGETS  # a user's task gets it as it is
    line, plain, typed = command_line_of(config), to_plain(config), list(_typed(config))
    present = [key for key in line.keys if get(plain, key, ABSENT) is not ABSENT] if line else []
    for key in (*typed, *present):
        if is_under(key, followed) or any(is_under(one, [key]) for one in followed):
            continue
        if not _is_known(config, key) and not (takes_any_data and is_under(key, ["data"])):
            raise InputError(f"{key} is no setting of hrl, and no other setting refers to it")
        entry = max((one for one in READERS if is_under(key, [one])), key=len, default=None)
        if key in typed and entry is not None and command not in READERS[entry]:
            *others, last = (f"hrl {one}" for one in READERS[entry])
            readers = f"{', '.join(others)} and {last}" if others else last
            raise InputError(f"hrl {command} does not read {key}, which is for {readers}")


def without_effect(command: str, config: Config) -> Iterator[tuple[str, str]]:
    """Yield each typed key that the other settings leave without effect, with a message."""
    typed = list(_typed(config))
    for keys, reason in _switched_off(command, config):
        yield from ((key, _no_effect(key, reason)) for key in typed if is_under(key, keys))


def check_components_keys(command: str, config: Config) -> None:
    """Refuse a typed key that is `without_effect`."""
    for keys, reason in _switched_off(command, config):
        refuse_typed(config, keys, reason)


def refuse_typed(config: Config, keys: Iterable[str], reason: str) -> None:
    """Stop if one of these keys or groups, which have no effect, is typed."""
    if found := first_typed(config, keys):
        raise InputError(_no_effect(found, reason))


def first_typed(config: Config, keys: Iterable[str]) -> str | None:
    """A key under these that the command line sets for this job, and for no other kind of job."""
    if (line := command_line_of(config)) is None or line.is_shared:
        return None
    return next((key for key in _typed(config) if is_under(key, keys)), None)


def _no_effect(key: str, reason: str) -> str:
    return f"{key} would have no effect: {reason}"


def _typed(config: Config) -> Iterator[str]:
    """The groups and keys that the command line names, except those that it turns off."""
    if (line := command_line_of(config)) is not None:
        plain = to_plain(config)
        yield from (g for g in line.groups if g != "planner" or config.planner.target)
        yield from (key for key in line.keys if get(plain, key) or key in _OFF_IS_A_REQUEST)


def _is_known(config: Config, key: str) -> bool:
    """Whether a key is in a schema, or an argument of a component, whose constructor checks it."""
    line, node = command_line_of(config), config
    if line is not None and key in line.groups:
        return True
    for name in key.split("."):
        if not hasattr(node, "__dataclass_fields__"):
            return True
        if name not in node.__dataclass_fields__:
            return False
        node = getattr(node, name)
    return True


def _switched_off(command: str, config: Config) -> Iterator[tuple[Iterable[str], str]]:
    """Yield keys that have no effect in this config, each time with the reason."""
    yield from _of_the_command(command, config)
    if config.run is None and config.init is None:
        yield ["checkpoint"], "it chooses the weights of run= or init=, and neither is given"
    if config.video.format is None:
        yield ["video.every"], "it needs video.format=gif or video.format=mp4"
    if config.data.path is not None:
        yield ["data.synthetic"], "the traffic is that of data.path"
    elif config.env.target in OWN_TARGETS:
        yield ["data.columns", "data.by_site"], "it describes the files of data.path"
        if config.data.map is None:
            yield ["data.synthetic.per_minute"], "it is for random trips on the map of data.map"
        else:
            yield ["data.synthetic.road"], "the road is that of data.map"
    if not config.clip_demos and config.demos is not None and Path(config.demos).is_file():
        yield ["clip_demos"], "the actions of a single file are always clipped"
    if "smooth" not in config.planner.node and "observer" not in config.env.node:
        yield ["smooth"], "it is for driving"
    if config.planner.target is None:
        yield ["redecide_forced", "policy.ordered"], "a flat policy has no options"
    if config.planner.target in OWN_TARGETS and config.planner.node.get("shield") is None:
        yield ["planner.foresight"], "it aids the shield, and planner.shield is null"
    if not config.deterministic:
        yield ["policy.ordered"], "with deterministic=false the options are sampled"
    if command == "train":
        yield from _of_a_training(config)
    plain = to_plain(config)
    for group, key, values, keys in _MODES:
        node = get(plain, group)
        if get(node, "_target_") in OWN_TARGETS and get(node, key) in values:
            yield [f"{group}.{k}" for k in keys.split()], f"{group}.{key} is {node[key]}"


def _of_the_command(command: str, config: Config) -> Iterator[tuple[Iterable[str], str]]:
    if command in ("export", "bench") and config.device not in ("auto", "cpu"):
        yield ["device"], f"hrl {command} runs on the CPU"
    if command == "inspect" and config.data.path is not None:
        yield ["demos"], "hrl inspect looks at data.path or at demos, and not at both"
        yield ["data.train", "data.val", "data.test"], "hrl inspect looks at all of data.path"
    if command == "demos" and (config.run or config.model or isinstance(config.policy, Component)):
        is_the_expert = isinstance(config.policy, Component) and config.policy.target is None
        yield ["env.expert"] * (not is_the_expert), "another policy than the expert is recorded"
    if command == "audit" and not config.audit.retrain:
        read = ("learner.gamma", "learner._target_")
        keys = [k for k in _typed(config) if is_under(k, _ONLY_TO_RETRAIN) and k not in read]
        yield keys, "an audit reads it only with audit.retrain=true"
    if command in ("evaluate", "demos"):
        if config.env.target in OWN_TARGETS:
            yield ["env.val_episodes"], f"hrl {command} does not validate"
        if config.env.target in OWN_TARGETS and command == "demos":
            yield ["env.test_episodes"], "hrl demos records env.demo_episodes episodes"
        if isinstance(config.policy, Component):
            yield ["deterministic", "checkpoint"], "policy= names a rule, which has no network"
        elif config.model is not None:
            yield ["policy", "checkpoint"], "model= brings its own network"
        elif config.run is None and command == "demos":
            yield ["policy", "deterministic"], "without run= or model=, the expert is recorded"


def _of_a_training(config: Config) -> Iterator[tuple[Iterable[str], str]]:
    line = command_line_of(config)
    if config.search.trial is None:
        yield ["search"], "it is for hrl search"
    if not config.cloning.steps and line is not None and "cloning.steps" not in line.keys:
        yield ["cloning.learning_rate", "cloning.prioritized"], "cloning.steps is 0"
    if not config.option_critic.enabled:
        yield ["option_critic"], "option_critic.enabled is false"
    if config.planner.node.get("servo_features"):
        keys = [f"planner.{key}" for key in ("hidden", "iterations", "switch_cost", "least_share")]
        yield keys, "planner.servo_features makes the options linear"
    if not config.env.node.get("first_rounds"):
        yield ["env.first_kwargs"], "env.first_rounds is 0"
    if config.policy.node.get("memory"):
        yield ["cloning.prioritized"], "a policy with memory is cloned on whole episodes"
    if config.policy.node.get("model"):
        yield ["policy.hidden", "policy.item_hidden"], "policy.model is the whole network"
    if isinstance(reward := config.discriminator, FrozenConfig) or reward.target == _CONSTANT:
        yield ["train.random_share", "train.past_share"], "this discriminator does not learn"
    if config.demos is not None:
        keys = ["env.demo_episodes", "env.demo_sticky"]
        yield keys, "a training takes all the demonstrations of demos=, and records none"
    if not config.has_score:
        yield ["train.keep_best_from"], "without env.select_by_return=true the last round is kept"
