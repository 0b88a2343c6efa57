"""Which values of a config are its user's own, and so need no `trust`."""

from contextlib import suppress
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from experiments.cli.choices import PARTS
from experiments.cli.overrides import is_override
from experiments.cli.stored_base import has_stored_base
from experiments.config.allowed import Unlisted
from experiments.config.command_line import CommandLine
from experiments.config.keys import put
from experiments.runs.trust import unlisted_settings

_NOTHING = "nothing_but_groups"


def own_values(config: dict[str, Any], line: CommandLine) -> list[Unlisted]:
    """The unlisted values of a composed config that come from the command line or its files.

    A config that has a stored run as its base cannot tell who has given what. So there they are
    read from the command line alone.
    """
    found = [one for _, one in unlisted_settings(config)]
    if not found or not has_stored_base(line):
        return found
    given = {one for _, one in unlisted_settings(_without_a_base(line))}
    return [one for one in found if one in given]


def _without_a_base(line: CommandLine) -> dict[str, Any]:
    """The config that the overrides give when they apply to nothing."""
    words, values = list[str](), list[tuple[str, Any]]()
    for one in OverridesParser.create().parse_overrides([*filter(is_override, line.arguments)]):
        if one.get_key_element().lstrip("+") in (*line.options, "hydra.searchpath"):
            words.append(str(one.input_line))
        elif not one.is_delete():
            values.append((one.key_or_group, one.value()))
    given: Any = {}
    if words:
        defaults = [{group: None} for group in (*PARTS, "experiment")]
        ConfigStore.instance().store(_NOTHING, {"defaults": defaults})
        with suppress(HydraException):  # what cannot be told from the run's values needs trust
            given = OmegaConf.to_container(hydra.compose(_NOTHING, words))
    for key, value in values:
        put(given, key, value)
    with suppress(OmegaConfBaseException):  # likewise
        given = OmegaConf.to_container(OmegaConf.create(given), resolve=True)
    return dict.fromkeys(PARTS) | cast(dict[str, Any], given)
