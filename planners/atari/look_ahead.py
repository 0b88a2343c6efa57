"""`LookAhead`, an Atari shield that tries options out on a second emulator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hrl.atari.emulator import load_game
from hrl.atari.games import was_hit
from hrl.atari.snapshot import Game, TickState
from hrl.errors import InputError
from hrl.runtime.checks import check_count
from hrl.settings import takes
from hrl.settings.shields import LookAheadSettings


@takes(LookAheadSettings)
class LookAhead:
    """A shield for `MacroActions` that plays each option ahead on a second emulator.

    Holding an action is safe if it does no harm, and if some legal action, held for `tail_ticks`
    after it, does none either. Harm is a lost life, a negative reward, or a hit in Freeway. The
    second emulator has no sticky actions, and the real one is never touched. This is privileged
    knowledge: no player can try the future out.
    """

    def __init__(self, tail_ticks: int = LookAheadSettings.tail_ticks) -> None:
        check_count("tail_ticks", tail_ticks, least=0)
        self.tail_ticks = tail_ticks
        self._emulators: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_emulators": {}}

    def safe(
        self, game: Game, moment: TickState, action: int, durations: Sequence[int]
    ) -> list[bool]:
        """Check whether holding an action is safe.

        Args:
            game: the game, from the env's snapshot.
            moment: one row's state, from a snapshot of an env that is made with `with_state=True`.
            action: the number of the action.
            durations: the numbers of ticks to hold it for.

        Returns:
            For each duration, whether it is safe.
        """
        if moment.state is None:
            raise InputError("looking ahead needs an env that is made with with_state=True")
        horizon = max(durations) + self.tail_ticks
        harmless = self._harmless_ticks(game, moment.state, action, horizon)
        return [
            harmless >= ticks + self.tail_ticks
            or (harmless >= ticks and self._has_way_out(game, moment.state, action, ticks))
            for ticks in durations
        ]

    def _has_way_out(self, game: Game, state: Any, action: int, ticks: int) -> bool:
        """Whether another action is harmless for the tail, after `ticks` of `action`."""
        self._harmless_ticks(game, state, action, ticks)
        after = self._emulators[game.id].cloneState()
        return any(
            self._harmless_ticks(game, after, other, self.tail_ticks) == self.tail_ticks
            for other in np.flatnonzero(game.legal).tolist()
            if other != action
        )

    def _harmless_ticks(self, game: Game, state: Any, action: int, most: int) -> int:
        """For how many ticks, up to `most`, holding `action` does no harm."""
        if game.id not in self._emulators:
            self._emulators[game.id] = load_game(game.id)
        ale = self._emulators[game.id]
        ale.restoreState(state)
        position = next(a for a in ale.getLegalActionSet() if a.name == game.meanings[action])
        for tick in range(most):
            lives, ram = ale.lives(), ale.getRAM()
            worst = min(ale.act(position) for _ in range(game.frame_skip))
            if worst < 0 or ale.lives() < lives or was_hit(game.id, ram, ale.getRAM()):
                return tick
        return most
