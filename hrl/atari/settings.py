"""The two `PRESETS` of an Atari env's settings."""

from dataclasses import fields, replace
from typing import Any

from hrl.errors import InputError
from hrl.runtime.checks import check_choice
from hrl.settings.atari import AtariSettings

PRESETS = {
    "deepmind": AtariSettings(),
    "dreamer": AtariSettings(
        noops=0,
        fire_on_reset=False,
        sticky=0.25,
        actions="all",
        lives="unused",
        clip_rewards=False,
        size=64,
        grey=False,
        stack=1,
        channels_first=False,
        as_dict=True,
    ),
}
"""The `AtariSettings` of DQN (`deepmind`, Mnih et al., 2015) and of Dreamer (`dreamer`)."""


def preset_with_changes(preset: str, changes: dict[str, Any]) -> AtariSettings:
    """Get the settings of a preset, with the fields in `changes` replaced."""
    check_choice("preset", preset, PRESETS)
    for name in changes:
        check_choice("an Atari setting", name, [field.name for field in fields(AtariSettings)])
    if changes.get("resize") == "none" and "size" in changes:
        raise InputError("resize=none keeps the whole screen, so it takes no size")
    return replace(PRESETS[preset], **changes)
