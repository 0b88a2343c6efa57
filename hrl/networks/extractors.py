"""`ExtractorEncoder`: a Stable-Baselines3 features extractor in the place of an encoder."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.preprocessing import preprocess_obs
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.spaces import channels_last, is_image


class ExtractorEncoder(nn.Module):
    """Feeds a features extractor as Stable-Baselines3 does: floats, one-hots, channels first.

    Args:
        space: the low-level env's observation space.
        make: makes the extractor from a space.
        normalize_images: divide images by 255.
        needs_dict: give a space that is not a Dict as `Dict(obs=space)`, for `MultiInputPolicy`.
    """

    def __init__(
        self,
        space: gym.Space[Any],
        *,
        make: Callable[[gym.Space[Any]], nn.Module],
        normalize_images: bool,
        needs_dict: bool,
    ) -> None:
        super().__init__()
        self._adds_key = needs_dict and not isinstance(space, gym.spaces.Dict)
        self._given_space = gym.spaces.Dict(obs=space) if self._adds_key else space
        self._space, self._normalize_images = _transposed_space(self._given_space), normalize_images
        try:
            self.extractor = make(self._space)
        except Exception as error:
            raise InputError(
                f"features_extractor_class fails on {self._space}: {error!r}. It gets a Dict with "
                "MultiInputPolicy, and the env's own space with MlpPolicy or CnnPolicy"
            ) from error

    def forward(self, obs: Any) -> Tensor:
        obs = _transposed({"obs": obs} if self._adds_key else obs, self._given_space)
        return self.extractor(preprocess_obs(obs, self._space, self._normalize_images))


def _transposed_space(space: gym.Space[Any]) -> gym.Space[Any]:
    """`space` with the channels of its images first."""
    if isinstance(space, gym.spaces.Dict):
        return gym.spaces.Dict([(key, _transposed_space(part)) for key, part in space.items()])
    if isinstance(space, gym.spaces.Box) and is_image(space) and channels_last(space):
        low, high = (np.moveaxis(bound, 2, 0) for bound in (space.low, space.high))
        return gym.spaces.Box(low, high, dtype=np.uint8)
    return space


def _transposed(obs: Any, space: gym.Space[Any]) -> Any:
    """A batch of values of `space`, with the channels of its images first."""
    if isinstance(space, gym.spaces.Dict):
        return {key: _transposed(obs[key], part) for key, part in space.items()}
    return obs.permute(0, 3, 1, 2) if is_image(space) and channels_last(space) else obs
