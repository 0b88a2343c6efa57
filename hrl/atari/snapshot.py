"""`AtariSnapshot`, the state that planners and experts see of a game, and the action spaces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.spaces import NamedActions, OneHot


class Joystick(NamedActions):
    """The `Discrete` actions of a game, whose `meanings` name them."""


class OneHotJoystick(OneHot):
    """A one-hot action space whose `meanings` name the actions."""

    def __init__(self, meanings: Sequence[str]) -> None:
        super().__init__(len(meanings))
        self.meanings = tuple(meanings)


class Game(NamedTuple):
    """The properties of an Atari env that never change.

    Attributes:
        id: one of `game_ids()`.
        meanings: the name of each action, such as `UPFIRE`.
        legal: for each action, whether the game uses it.
        frame_skip: the number of frames in a tick.
        sticky: the probability that a frame repeats the previous frame's action.
        one_hot: whether actions are one-hot vectors.
    """

    id: str
    meanings: tuple[str, ...]
    legal: tuple[bool, ...]
    frame_skip: int
    sticky: float
    one_hot: bool


class TickState(NamedTuple):
    """The state of one env after a tick.

    Attributes:
        ram: `(128,)` uint8. It is complete, even if the observation hides the score.
        previous_ram: `(128,)` the RAM before the tick. After a reset it is `ram`.
        action: the index of the tick's action. After a reset it is 0.
        state: the emulator's state with the setting `with_state`, and otherwise `None`.
    """

    ram: Array
    previous_ram: Array
    action: int
    state: Any


@dataclass(frozen=True)
class AtariSnapshot:
    """The state of a batch of Atari envs, from which planners and scripted experts work.

    Attributes:
        game: what all rows share: the game's `id`, its actions' `meanings`, which of them are
            `legal`, and the settings `frame_skip`, `sticky` and `one_hot`.
        moments: for each row, the `ram` after the last tick, the `previous_ram` before it, that
            tick's `action`, and with the setting `with_state` the emulator's `state`.
    """

    game: Game
    moments: Sequence[TickState]

    def __len__(self) -> int:
        return len(self.moments)

    @classmethod
    def concatenate(cls, parts: Sequence[AtariSnapshot]) -> AtariSnapshot:
        """Join snapshots into one that has all their rows.

        Args:
            parts: snapshots of the same game.
        """
        return cls(parts[0].game, [moment for part in parts for moment in part.moments])

    @classmethod
    def checked(cls, snapshot: Any) -> AtariSnapshot:
        """Return a snapshot unchanged, or raise an `InputError` if it is not an `AtariSnapshot`.

        Args:
            snapshot: what an env's `snapshot()` returned.
        """
        if not isinstance(snapshot, cls):
            raise InputError(
                f"expected the snapshot of an env of hrl.atari, got a {type(snapshot).__name__}"
            )
        return snapshot
