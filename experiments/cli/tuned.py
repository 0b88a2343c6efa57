"""Applying the values that an experiment has tuned for one method each, as in `tuned.ppo.n_epochs`.

They count as if they stood at the end of that method's file, here `learner/ppo.yaml`. So they reach
each option that starts from it, and give way to all that comes later: that option's own keys, the
experiment's plain keys, and the command line.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hydra.conf import HydraConf
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.plugins.config_source import ConfigSource
from omegaconf import DictConfig, OmegaConf, flag_override, open_dict
from omegaconf.errors import OmegaConfBaseException

from experiments.cli.choices import PARTS
from experiments.cli.layers import folders_of, layers_of, nested
from experiments.cli.stored_base import OF_RUN, experiment_of_base
from experiments.config.plain import check_mapping
from experiments.console import say
from hrl.errors import InputError

_Values = Mapping[str, Any]


def apply_tuned(composed: DictConfig, state: HydraConf) -> None:
    """Move the values of the chosen methods from `tuned` into their groups, and drop the rest."""
    options, folders = dict(state.runtime.choices), folders_of(state)
    with open_dict(composed):
        node = composed.pop("tuned", None) or _of_stored_base(options, folders)
    if not (tuned := check_mapping(_plain(node), "tuned")):
        return
    _check_names(tuned, folders)
    layers = list(layers_of({"": state.job.config_name, **options}, folders))
    later = [*(one.values for one in layers), *_typed(state)]
    for layer in layers:
        group, _, name = layer.path.partition("/")
        del later[0]
        if group in PARTS and tuned.get(name) is not None:
            values: _Values = {group: check_mapping(tuned[name], f"tuned.{name}")}
            for other in later:
                values = _not_set_by(other, values)
            try:
                with flag_override(composed, "struct", False):  # as while Hydra merges files
                    composed.merge_with(values)
            except OmegaConfBaseException as error:
                raise InputError(f"tuned.{name}: {str(error).splitlines()[0]}") from None


def _not_set_by(other: _Values, values: _Values) -> _Values:
    left = {}
    for key, value in values.items():
        if key not in other:
            left[key] = value
        elif isinstance(value, dict) and isinstance(other[key], dict):
            left[key] = _not_set_by(other[key], value)
    return left


def _typed(state: HydraConf) -> Iterator[_Values]:
    """What each override sets or removes, unless it chooses an option."""
    for one in OverridesParser.create().parse_overrides(list(state.overrides.task)):
        if one.key_or_group not in PARTS or isinstance(one.value(), dict):
            yield nested(one.key_or_group, one.value())


def _of_stored_base(options: _Values, folders: Sequence[ConfigSource]) -> Any:
    """What the experiment of `run=` or `init=` has tuned, if a part of that run is swapped."""
    name = experiment_of_base(options)
    if name is None or all(options.get(group) == OF_RUN for group in PARTS):
        return {}
    if not (layers := list(layers_of({"experiment": name}, folders))):
        say(
            f"The run's experiment ({name}) is not found, so the part that you swap gets no tuned "
            "values. If it is your own, give its folder with --config-dir"
        )
    return OmegaConf.merge({}, *(one.values.get("tuned") or {} for one in layers))


def _check_names(tuned: _Values, folders: Sequence[ConfigSource]) -> None:
    """Each name must be that of an option, and in one group alone."""
    for name in tuned:
        groups = [one for one in PARTS if any(at.is_config(f"{one}/{name}") for at in folders)]
        if not groups:
            places = ((at, one) for one in PARTS for at in folders if at.is_group(one))
            names = " ".join(name for at, one in places for name in at.list(one, ObjectType.CONFIG))
            raise InputError(f"tuned.{name} names no option. These do: {names}")
        if len(groups) > 1:
            raise InputError(
                f"tuned.{name} could be for {' or '.join(f'{one}={name}' for one in groups)}. "
                "Give the option a file with a name of its own"
            )


def _plain(node: Any) -> Any:
    return OmegaConf.to_container(node) if OmegaConf.is_config(node) else node
