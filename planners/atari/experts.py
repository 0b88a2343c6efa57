"""Scripted Atari players. Each is a flat `Policy` that reads the RAM, whatever is observed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar

import numpy as np

from hrl.atari.games import FREEWAY_CAR_SPEEDS, FREEWAY_LANES_Y
from hrl.atari.snapshot import AtariSnapshot, Game, TickState
from hrl.errors import InputError
from hrl.protocols import Array, Situation
from hrl.runtime.checks import check_choice


class _ScriptedPlayer(ABC):
    """Base class of the players. `game_id` is the one game that it plays, or None for any."""

    game_id: ClassVar[str | None] = None

    def __call__(self, situation: Situation) -> Array:
        snapshot = AtariSnapshot.checked(situation.snapshot)
        game = snapshot.game
        if self.game_id not in (None, game.id):
            raise InputError(f"{type(self).__name__} plays {self.game_id}, not {game.id}")
        actions = np.array([game.meanings.index(self._play(game, m)) for m in snapshot.moments])
        return np.eye(len(game.meanings), dtype=np.float32)[actions] if game.one_hot else actions

    @abstractmethod
    def _play(self, game: Game, moment: TickState) -> str:
        """The name of the action to take, such as `UP`."""


@dataclass(frozen=True)
class Hold(_ScriptedPlayer):
    """Holds one joystick position for ever. Holding UP is a strong baseline in Freeway.

    Args:
        action: the name of the position.
    """

    action: str = "UP"

    def _play(self, game: Game, moment: TickState) -> str:
        check_choice("action", self.action, game.meanings)
        return self.action


class FreewayExpert(_ScriptedPlayer):
    """Plays Freeway: it walks up, and waits if walking on would meet a car within 13 frames."""

    game_id = "freeway"
    _CHICKEN_Y, _CARS_X = 14, slice(108, 118)  # in RAM
    _FRAMES = np.arange(1, 14)[:, None]  # the chicken walks a pixel in each

    def _play(self, game: Game, moment: TickState) -> str:
        into_lane = int(moment.ram[self._CHICKEN_Y]) + self._FRAMES - FREEWAY_LANES_Y
        cars_x = (moment.ram[self._CARS_X] + FREEWAY_CAR_SPEEDS * self._FRAMES) % 160
        meets = (into_lane >= -7) & (into_lane <= 6) & (cars_x >= 40) & (cars_x <= 53)
        return "NOOP" if meets.any() else "UP"


class PongExpert(_ScriptedPlayer):
    """Plays Pong: it hits the ball with the paddle's edge, too steeply for the computer to return.

    One tick moves the paddle further than its own height, so it cannot simply be put in place.
    The last four ticks before the ball arrives are planned on a model of the paddle: it halves
    its distance to the controller's position on every second frame. Lengths are in pixels.
    """

    game_id = "pong"
    _CLOCK, _BALL_X, _PADDLE_Y, _BALL_Y, _BALL_DOWN, _BALL_LEFT = 8, 49, 51, 54, 56, 58  # in RAM
    _PADDLE_X, _TOP, _BOTTOM, _MIDDLE = 188, 44, 207, 125
    _CONTROLLER_SPEED, _CENTRE = 5.6, 6  # pixels a frame; offset of the paddle's middle
    _MOVES: ClassVar[dict[int, str]] = {0: "NOOP", -1: "RIGHT", 1: "LEFT"}
    _PLANS: ClassVar[dict[int, Array]] = {
        ticks: np.array(list(product((0, -1, 1), repeat=ticks))) for ticks in range(1, 5)
    }

    def _play(self, game: Game, moment: TickState) -> str:
        ram, skip = moment.ram.tolist(), game.frame_skip
        frames, ball_y = self._arrival(moment.ram)
        controller = self._controller(game, moment)
        if (plans := self._PLANS.get(-(-frames // skip))) is None:
            gap = ball_y - self._CENTRE - controller
            return self._MOVES[int(np.sign(gap)) if abs(gap) > 3 * skip else 0]
        moves = np.repeat(plans.T, skip, axis=0)[:frames]
        offsets = ball_y - self._paddle_after(ram[self._PADDLE_Y], controller, moves, ram)
        aim = 14 if ball_y < 120 else -1 if ball_y < 165 else self._CENTRE
        misses = (offsets < -2.5) | (offsets > 15.5)
        costs = np.abs(offsets - aim) + 10 * misses + 0.1 * np.abs(plans).sum(axis=1)
        return self._MOVES[plans[costs.argmin(), 0]]

    def _arrival(self, ram: Array) -> tuple[int, int]:
        """In how many frames the ball reaches the paddle, and at which y. 0 if it is not coming."""
        down, left = ram[[self._BALL_DOWN, self._BALL_LEFT]].view(np.int8).tolist()
        x, y = ram[[self._BALL_X, self._BALL_Y]].tolist()
        if not y or left >= 0 or (frames := -((self._PADDLE_X - x) // left)) < 0:
            return 0, self._MIDDLE
        height = self._BOTTOM - self._TOP
        unfolded = (y + down * frames - self._TOP) % (2 * height)
        return frames, self._TOP + min(unfolded, 2 * height - unfolded)

    def _controller(self, game: Game, moment: TickState) -> float:
        """The controller's position. The RAM lacks it, but the paddle's last move reveals it."""
        before, skip = moment.previous_ram.tolist(), game.frame_skip
        directions = {name: move for move, name in self._MOVES.items()}
        move = directions.get(game.meanings[moment.action], 0)
        start = before[self._PADDLE_Y]
        without_lead = self._paddle_after(start, start, [move] * skip, before)
        lead = (int(moment.ram[self._PADDLE_Y]) - without_lead) / (1 - 0.5 ** (skip / 2))
        return float(start + lead + self._CONTROLLER_SPEED * skip * move)

    def _paddle_after(self, paddle: Any, controller: Any, moves: Any, ram: list[int]) -> Any:
        """The paddle's y after `moves`, one a frame, by the model in the class's docstring."""
        for frame, move in enumerate(moves, start=ram[self._CLOCK]):
            if frame % 2 == 0:
                paddle = (paddle + np.clip(controller, 38, 203)) / 2
            controller = controller + self._CONTROLLER_SPEED * move
        return paddle
