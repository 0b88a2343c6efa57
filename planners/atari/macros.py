"""`MacroActions`, a planner whose options hold an Atari joystick position for some ticks."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.atari.snapshot import AtariSnapshot, Joystick, OneHotJoystick
from hrl.errors import InputError
from hrl.protocols import Array, PlanStatus
from hrl.settings import takes
from hrl.settings.planners import MacroSettings
from planners.atari.look_ahead import LookAhead
from planners.sequences import ActionRepeat


@takes(MacroSettings)
class MacroActions(ActionRepeat):
    """A planner with an option for each joystick action and each duration.

    Actions that the game does not use are masked. Options are numbered by duration first, and the
    fallback is the first of them, NOOP.

    Args:
        action_space: the action space of an env of `hrl.atari`.
        shield: also masks the options that soon do harm.
    """

    def __init__(
        self,
        action_space: gym.Space[Any],
        ticks: int | Sequence[int] = MacroSettings.ticks,
        shield: LookAhead | None = None,
    ) -> None:
        if not isinstance(action_space, Joystick | OneHotJoystick):
            raise InputError(
                f"expected the action space of an Atari env, got {action_space}; "
                "planner=flat suits any env, and planner=repeat any with Discrete actions"
            )
        names = action_space.meanings
        one_hot = list(np.eye(len(names))) if isinstance(action_space, OneHotJoystick) else None
        super().__init__(action_space, ticks, actions=one_hot)
        self._ticks, self._shield = self._durations[:: len(names)].tolist(), shield
        self.option_names = [f"{name} × {ticks}" for ticks in self._ticks for name in names]

    def feasible(self, snapshot: AtariSnapshot) -> Array:
        game = AtariSnapshot.checked(snapshot).game
        mask = np.empty((len(snapshot), len(self._ticks), len(game.legal)), bool)
        mask[:] = game.legal
        if self._shield is not None:
            for row, action in np.argwhere(mask[:, 0]).tolist():
                moment = snapshot.moments[row]
                mask[row, :, action] = self._shield.safe(game, moment, action, self._ticks)
        return mask.reshape(len(snapshot), -1)

    def status(self, snapshot: AtariSnapshot, plans: Array, elapsed: Array) -> Array:
        status, game = super().status(snapshot, plans, elapsed), snapshot.game
        # Without sticky actions the game goes just as foreseen, so a second look finds nothing.
        if self._shield is not None and game.sticky:
            for row in np.flatnonzero(status == PlanStatus.RUNNING).tolist():
                action = plans[row] % len(game.legal)
                rest = self._durations[plans[row]] - elapsed[row]
                if not self._shield.safe(game, snapshot.moments[row], action, [rest])[0]:
                    status[row] = PlanStatus.INFEASIBLE
        return status
