"""Atari 2600 games on the Arcade Learning Environment. They need the extra `atari`."""

from hrl.atari.env import atari_batch, make_atari
from hrl.atari.games import game_id, game_ids
from hrl.atari.settings import PRESETS, AtariSettings
from hrl.atari.snapshot import AtariSnapshot

__all__ = [
    "PRESETS",
    "AtariSettings",
    "AtariSnapshot",
    "atari_batch",
    "game_id",
    "game_ids",
    "make_atari",
]
