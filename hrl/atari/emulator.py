"""`Emulator`: the Atari emulator as a Gymnasium env that plays one frame a step."""

from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import import_extra
from hrl.settings.atari import AtariSettings

FRAMES_PER_SECOND = 60


def load_game(game: str) -> Any:
    """Load a game into a deterministic `ALEInterface`. Sticky actions are left to a wrapper."""
    ale_py, roms = import_extra("ale_py", "atari"), import_extra("ale_py.roms", "atari")
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", 0.0)
    ale.setInt("random_seed", 0)
    ale.loadROM(str(roms.get_rom_path(game)))
    return ale


class Emulator(gym.Env[Array, int]):
    """One game without any preprocessing. Gymnasium 0.29 cannot make ale-py's own env.

    Observation: uint8, the RGB screen `(height, width, 3)`, or the RAM `(128,)`.

    Action: an index into `ale_actions`.

    Reward: the points of the frame.

    Episode end: terminated when the game is over, and truncated at `settings.max_frames`.

    Args:
        game: one of `game_ids()`.
        settings: of these it uses `observation`, `actions`, `max_frames` and, for the frame rate of
            videos, `frame_skip`.
        render_mode: `rgb_array` or `None`.

    Attributes:
        ale: the `ALEInterface`.
        ale_actions: the emulator's action for each index.
        needed: the names of the actions that the game reacts to, and NOOP.
        score: the points of the whole game so far.
    """

    def __init__(self, game: str, settings: AtariSettings, render_mode: str | None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be rgb_array or None, got {render_mode!r}")
        self.ale, self.render_mode, self.score = load_game(game), render_mode, 0.0
        ticks_per_second = FRAMES_PER_SECOND / settings.frame_skip
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": ticks_per_second}
        every = self.ale.getLegalActionSet()
        self.needed = {"NOOP", *(action.name for action in self.ale.getMinimalActionSet())}
        self.ale_actions = [a for a in every if settings.actions == "all" or a.name in self.needed]
        self._observe = self.ale.getRAM if settings.observation == "ram" else self.ale.getScreenRGB
        self._max_frames, self._power_on_state = settings.max_frames, self.ale.cloneState()
        self.action_space = gym.spaces.Discrete(len(self.ale_actions))  # type: ignore[assignment]
        self.observation_space = gym.spaces.Box(0, 255, self._observe().shape, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:  # some games carry RAM over a reset
            self.ale.restoreState(self._power_on_state)
        self.ale.reset_game()
        self.score = 0.0
        return self._observe(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        reward = self.ale.act(self.ale_actions[action])
        self.score += reward
        over = self.ale.game_over(with_truncation=False)
        out_of_frames = 0 < self._max_frames <= self.ale.getEpisodeFrameNumber()
        return self._observe(), reward, over, out_of_frames and not over, {}

    def render(self) -> Any:
        return self.ale.getScreenRGB() if self.render_mode else None

    def get_action_meanings(self) -> list[str]:
        return [action.name for action in self.ale_actions]
