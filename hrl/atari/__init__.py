"""Atari 2600 games on the Arcade Learning Environment (ALE). They need the extra `atari`.

`env.make_atari` wraps an `emulator.Emulator` in the `wrappers` that `AtariSettings` asks
for. `observations` stacks the frames, and `snapshot` holds what planners see of the game.
"""

from typing import TYPE_CHECKING

from hrl.atari.games import game_id, game_ids
from hrl.atari.settings import PRESETS
from hrl.atari.snapshot import AtariSnapshot
from hrl.runtime.lazy import lazy_exports
from hrl.settings.atari import AtariSettings

if TYPE_CHECKING:
    from hrl.atari.env import atari_batch, make_atari
else:  # so that the planners need no Stable-Baselines3
    __getattr__ = lazy_exports(__name__, dict.fromkeys(("atari_batch", "make_atari"), "env"))

__all__ = [
    "PRESETS",
    "AtariSettings",
    "AtariSnapshot",
    "atari_batch",
    "game_id",
    "game_ids",
    "make_atari",
]
