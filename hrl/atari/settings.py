"""Every choice in an Atari env, and the two presets."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from hrl.errors import InputError
from hrl.runtime.checks import check_choice, check_count, check_range

RAM_BYTES = 128


@dataclass(frozen=True, kw_only=True)
class AtariSettings:
    """The defaults are the preset `deepmind`.

    Attributes:
        observation: `screen` or `ram`.
        frame_skip: frames a tick. The screen is the maximum of the last two that it played.
        noops: a game starts with from 1 to this many frames without an action; 0 for none.
        fire_on_reset: start with FIRE, in a game that uses that button.
        sticky: the chance that a frame repeats the previous frame's action.
        actions: the game's `needed` ones, with NOOP always the first, or `all` 18.
        one_hot: actions are one-hot vectors, not indices.
        lives: what a lost life does in training. `unused`: nothing. `discount`: it marks
            `is_terminal`. `reset`: it also ends the episode, and the next is a new game.
            `episodic`: it ends the episode, and the next goes on with the same game.
        clip_rewards: to their sign, in training.
        max_frames: a game is truncated here; 0 for never.
        size, grey, resize: the image's side, its colours, and `opencv` (area) or `pillow`.
            `resize="none"` keeps the emulator's screen, 210 by 160 in most games.
        stack: how many ticks' frames, or copies of the RAM, make an observation.
        channels_first: `(channels, size, size)`, not `(size, size, channels)`.
        as_dict: observe `{image, is_terminal}`, or `{ram, is_terminal}`.
        ram_bytes: the addresses to observe; by default all.
        hide_score: blank the score in the observation, on the screen and in the RAM.
        with_state: snapshots hold the emulator's state, which looking ahead needs.
        fixed_noops: every game starts with exactly `noops` frames without an action.
        skip_stops_at_lost_life: a tick ends on the frame that loses a life, whatever `lives` is.
    """

    observation: str = "screen"
    frame_skip: int = 4
    noops: int = 30
    fire_on_reset: bool = True
    sticky: float = 0.0
    actions: str = "needed"
    one_hot: bool = False
    lives: str = "episodic"
    clip_rewards: bool = True
    max_frames: int = 108_000
    size: int = 84
    grey: bool = True
    resize: str = "opencv"
    stack: int = 4
    channels_first: bool = True
    as_dict: bool = False
    ram_bytes: Sequence[int] | None = None
    hide_score: bool = False
    with_state: bool = False
    fixed_noops: bool = False
    skip_stops_at_lost_life: bool = False

    def __post_init__(self) -> None:
        check_choice("observation", self.observation, ("screen", "ram"))
        check_choice("actions", self.actions, ("needed", "all"))
        check_choice("lives", self.lives, ("unused", "discount", "reset", "episodic"))
        check_choice("resize", self.resize, ("opencv", "pillow", "none"))
        check_range("sticky", self.sticky, 0, 1)
        check_count("noops", self.noops, least=0)
        check_count("max_frames (0 for no cap)", self.max_frames, least=0)
        for name in ("frame_skip", "size", "stack"):
            check_count(name, getattr(self, name))
        for field in fields(self):
            if field.type is bool and not isinstance(value := getattr(self, field.name), bool):
                raise InputError(f"{field.name} must be true or false, got {value!r}")
        if self.ram_bytes is not None and (
            not len(self.ram_bytes) or any(at not in range(RAM_BYTES) for at in self.ram_bytes)
        ):
            raise InputError(f"ram_bytes must list addresses from 0 to 127, got {self.ram_bytes}")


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


def settings_of(preset: str, changes: dict[str, Any]) -> AtariSettings:
    check_choice("preset", preset, PRESETS)
    for name in changes:
        check_choice("an Atari setting", name, [field.name for field in fields(AtariSettings)])
    if changes.get("resize") == "none" and "size" in changes:
        raise InputError("resize=none keeps the whole screen, so it takes no size")
    return replace(PRESETS[preset], **changes)
