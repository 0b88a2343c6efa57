"""`FrameStacker`: turns the emulator's screen or RAM into a stack of preprocessed frames."""

import gymnasium as gym
import numpy as np
from PIL import Image

from hrl.atari.games import SCORE_LOCATIONS, ScoreLocation
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import import_extra
from hrl.settings.atari import RAM_BYTES, AtariSettings


class FrameStacker:
    """Keeps the latest frames of one env. At an episode's start, the first frame fills the stack.

    Attributes:
        space: the uint8 `Box` of a stack.
    """

    def __init__(self, game: str, settings: AtariSettings, screen_shape: tuple[int, int]) -> None:
        if settings.hide_score and game not in SCORE_LOCATIONS:
            raise InputError(
                f"hide_score knows the score's place in {' and '.join(SCORE_LOCATIONS)}, "
                f"not in {game}; turn it off, and leave the score out of ram_bytes instead"
            )
        self._settings = settings
        self._score = SCORE_LOCATIONS[game] if settings.hide_score else ScoreLocation((), (0, 0))
        self._addresses = np.array(settings.ram_bytes or range(RAM_BYTES), np.int64)
        self._shown_bits = np.full(RAM_BYTES, 255, np.uint8)
        for address, bits in settings.ram_bits:
            self._shown_bits[address] = 2**bits - 1
        self._shown_bits[list(self._score.ram_bytes)] = 0
        self._frames: list[Array] = []
        if settings.observation == "ram":
            shape: tuple[int, ...] = (settings.stack, len(self._addresses))
            self._axis = 0
        else:
            channels = settings.stack * (1 if settings.grey else 3)
            size = screen_shape if settings.resize == "none" else (settings.size, settings.size)
            shape = (channels, *size) if settings.channels_first else (*size, channels)
            self._axis = 0 if settings.channels_first else 2
            self._cv2 = import_extra("cv2", "atari")
        self.space = gym.spaces.Box(0, 255, shape, np.uint8)

    def __call__(self, screen: Array, ram: Array, first: bool) -> Array:
        """Add a tick's `(height, width, 3)` screen or `(128,)` RAM, and return the stack."""
        if self._settings.observation == "ram":
            frame = (ram & self._shown_bits)[None, self._addresses]
        else:
            frame = self._preprocess(screen)
        stack = self._settings.stack
        self._frames = [frame] * stack if first else [*self._frames[1:], frame]
        return np.concatenate(self._frames, self._axis)

    def _preprocess(self, screen: Array) -> Array:
        settings, cv2 = self._settings, self._cv2
        image = cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY) if settings.grey else screen.copy()
        image[slice(*self._score.screen_rows)] = 0
        size = settings.size, settings.size
        if settings.resize == "opencv":
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        elif settings.resize == "pillow":
            image = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR))
        image = np.atleast_3d(image)
        return image.transpose(2, 0, 1) if settings.channels_first else image
