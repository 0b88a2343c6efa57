"""What to say when an override names a key that the chosen option of its group lacks."""

import re
from contextlib import suppress

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf

from experiments.cli.hydra_shortcuts import hydra_shortcuts
from experiments.config.keys import ABSENT, get

_UNKNOWN_KEY = re.compile(r"Could not override '((\w+)\.[\w.]+)'")


def options_with_key(message: str, config_package: str) -> str | None:
    """Name the options that have the key of which Hydra's `message` complains, if any has."""
    if (found := _UNKNOWN_KEY.match(message)) is None:
        return None
    key, group, options = found[1], found[2], []
    GlobalHydra.instance().clear()
    module = config_package.removeprefix("pkg://")
    with hydra_shortcuts([]), hydra.initialize_config_module(module, version_base="1.3"):
        for option in GlobalHydra.instance().config_loader().get_group_options(group):
            with suppress(HydraException):
                composed = hydra.compose(overrides=[f"+{group}={option}"])
                if (
                    option != "of_run"
                    and get(OmegaConf.to_container(composed), key, ABSENT) is not ABSENT
                ):
                    options.append(f"{group}={option}")
    if not options:
        return None
    return f"the chosen {group} has no key {key}. These have it: {', '.join(options)}"
