"""What planners and experts may know of an Atari game."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.spaces import OneHot


class Joystick(gym.spaces.Discrete):
    """Actions as indices, with their names."""

    def __init__(self, meanings: Sequence[str]) -> None:
        super().__init__(len(meanings))
        self.meanings = tuple(meanings)


class OneHotJoystick(OneHot):
    """Actions as one-hot vectors, with their names."""

    def __init__(self, meanings: Sequence[str]) -> None:
        super().__init__(len(meanings))
        self.meanings = tuple(meanings)


class Game(NamedTuple):
    """What stays the same while an env is played.

    Attributes:
        meanings: the name of each action, such as `UPFIRE`.
        legal: for each action, whether the game uses it.
    """

    id: str
    meanings: tuple[str, ...]
    legal: tuple[bool, ...]
    frame_skip: int
    sticky: float
    one_hot: bool


class Moment(NamedTuple):
    """One env after a tick. The RAM is whole, also where the observation hides the score.

    Attributes:
        previous_ram, action: before that tick, and the index of its action.
        state: the emulator's, with the setting `with_state`.
    """

    ram: Array
    previous_ram: Array
    action: int
    state: Any


@dataclass(frozen=True)
class AtariSnapshot:
    """A `Moment` for each row."""

    game: Game
    moments: Sequence[Moment]

    def __len__(self) -> int:
        return len(self.moments)

    @classmethod
    def concatenate(cls, parts: Sequence[AtariSnapshot]) -> AtariSnapshot:
        return cls(parts[0].game, [moment for part in parts for moment in part.moments])

    @classmethod
    def checked(cls, snapshot: Any) -> AtariSnapshot:
        if not isinstance(snapshot, cls):
            raise InputError(
                f"expected the snapshot of an env of hrl.atari, got a {type(snapshot).__name__}"
            )
        return snapshot
