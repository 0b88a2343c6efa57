"""`AtariSettings`, the preprocessing options of an Atari env."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from hrl.errors import InputError
from hrl.runtime.checks import check_choice, check_count, check_range

DEFAULT_PRESET = "deepmind"
RAM_BYTES = 128


@dataclass(frozen=True, kw_only=True)
class AtariSettings:
    """The preprocessing options of an Atari env. The defaults are the preset `deepmind`.

    Args:
        observation: `screen` or `ram`.
        frame_skip: the number of frames in a tick. The screen is the maximum of the last two.
        noops: a game starts with from 1 to this many frames without an action; 0 for none.
        fire_on_reset: start by pressing FIRE, in a game that uses that button.
        sticky: the probability that a frame repeats the previous frame's action.
        actions: `needed` for those that the game uses, with NOOP always first, or `all` 18.
        one_hot: actions are one-hot vectors, not indices.
        lives: what a lost life does in training. `unused`: nothing. `discount`: it sets
            `is_terminal`. `reset`: it also ends the episode, and the next is a new game.
            `episodic`: it ends the episode, and the next goes on with the same game.
        clip_rewards: in training, replace a reward by its sign.
        max_frames: the number of frames at which a game is truncated; 0 for never.
        size: the side of the square image, in pixels.
        grey: observe one grey channel instead of RGB.
        resize: `opencv` (area interpolation), `pillow` (bilinear), or `none`, which keeps the
            emulator's screen, 210 by 160 pixels in most games.
        stack: how many ticks' frames, or copies of the RAM, make an observation.
        channels_first: images are `(channels, size, size)`, not `(size, size, channels)`.
        as_dict: observe `{image, is_terminal}`, or `{ram, is_terminal}`.
        ram_bytes: the addresses of the RAM to observe; by default all 128.
        hide_score: blank the score in the observation, on the screen and in the RAM. This works
            in Pong and Freeway only.
        with_state: snapshots hold the emulator's state, which a look-ahead shield needs.
        fixed_noops: every game starts with exactly `noops` frames without an action.
        skip_stops_at_lost_life: a tick ends on the frame that loses a life, whatever `lives` is.
        ram_bits: pairs of an address and how many of its lowest bits to observe. One bit of a
            clock is its parity. Three bits keep small signed numbers apart: as whole bytes, −1 and
            −2 are 255 and 254, which a network can hardly tell from one another. A pair has no
            effect if its byte is not observed.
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
    ram_bits: Sequence[Sequence[int]] = ()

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
        addresses = range(RAM_BYTES) if self.ram_bytes is None else self.ram_bytes
        if not len(addresses) or any(at not in range(RAM_BYTES) for at in addresses):
            raise InputError(f"ram_bytes must list addresses from 0 to 127, got {self.ram_bytes}")
        if not isinstance(self.ram_bits, Sequence) or not all(map(_is_bit_count, self.ram_bits)):
            raise InputError(
                "ram_bits must list pairs of an address from 0 to 127 and a number of bits from "
                f"1 to 8, such as [[8, 1]], got {self.ram_bits}"
            )


def _is_bit_count(pair: Any) -> bool:
    return (
        isinstance(pair, Sequence)
        and len(pair) == 2
        and all(isinstance(number, Integral) for number in pair)
        and pair[0] in range(RAM_BYTES)
        and pair[1] in range(1, 9)
    )
