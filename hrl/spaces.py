"""Observation spaces that tell the networks about their structure."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.runtime.arrays import Array

__all__ = ["OneHot", "SetBox"]


class SetBox(gym.spaces.Box):
    """A vector that holds some features of its own and then a padded set of items.

    The layout is `[*features, *item 0, *item 1, ...]`. An item's first feature is 1 where the
    item is present and 0 where it is padding. To a library that does not know this class it is
    an ordinary Box.
    """

    def __init__(
        self,
        features: Sequence[str],
        item_features: Sequence[str],
        max_items: int,
        bound: float = np.inf,
    ) -> None:
        self.features = tuple(features)
        self.item_features = tuple(item_features)
        self.max_items = max_items
        size = len(self.features) + max_items * len(self.item_features)
        super().__init__(-bound, bound, (size,), np.float32)

    def split(self, obs: Any) -> tuple[Any, Any]:
        """An array or tensor as `(..., features)` and `(..., max_items, item_features)`."""
        head = len(self.features)
        shape = (*obs.shape[:-1], self.max_items, len(self.item_features))
        return obs[..., :head], obs[..., head:].reshape(shape)


class OneHot(gym.spaces.Box):
    """Vectors with a single 1 among zeros."""

    def __init__(self, size: int) -> None:
        super().__init__(0, 1, (size,), np.float32)

    def sample(self, *args: Any, **kwargs: Any) -> Array:
        return np.eye(self.shape[0], dtype=np.float32)[self.np_random.integers(self.shape[0])]

    def contains(self, x: Any) -> bool:
        values = np.asarray(x)
        return values.shape == self.shape and np.count_nonzero(values) == 1 and 1 in values


def allocate(space: gym.Space[Any], rows: int) -> Array:
    """Zeros with room for `rows` values of `space`."""
    if space.shape is None:
        raise InputError(f"expected a space whose values are arrays, got {space}")
    return np.zeros((rows, *space.shape), space.dtype)


def is_image(space: gym.Space[Any]) -> bool:
    return isinstance(space, gym.spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8


def channels_last(image: gym.Space[Any]) -> bool:
    """The channels are taken to be the shorter of the outer axes."""
    assert image.shape is not None
    return image.shape[2] < image.shape[0]


def has_mask(space: object) -> bool:
    """Whether this is an observation space of the options layer."""
    return isinstance(space, gym.spaces.Dict) and set(space.spaces) == {"obs", "mask"}
