"""`Inputs`: the first stage of every network, which turns observations into standardised floats."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.networks.devices import holds_float64, to_device
from hrl.protocols import Array
from hrl.runtime.frames import dense
from hrl.spaces import SetBox, allocate, channels_last, is_image
from hrl.trees import TreeBox, flat_space
from hrl.trees.layout import Fields, Items, Node, classes_of

_CLIP = 10.0  # in standard deviations
_MAX_IMAGES = 1000  # from which the statistics are taken
_IMAGE_STDS = 3  # so many standard deviations of an image are scaled to 1


class Inputs(nn.Module):
    """Prepares a batch of a space's values for an encoder.

    - Discrete values become one-hot vectors.
    - Numbers become (x − mean) / std, clipped to ±10.
    - An image gets its channels first, loses the mean image, and is scaled as a whole. Otherwise
      a few moving pixels, such as a ball, would be lost in their background.
    - A nested space's rows stay flat, and only the numbers of its Boxes are standardised. Its
      encoder does the rest.

    The first `fit` sets the statistics, which are saved with the weights. They never change
    afterwards, so that an observation means the same all through a training.

    Args:
        space: the space of the values.
        standardize: whether to subtract the mean and to scale.
        raw: change no value, as a user's model needs. The values become flat rows: of float32 if
            that holds them exactly, and otherwise of float64.

    Attributes:
        shape: the shape of one row of the output.
        is_raw: the argument `raw`.
    """

    mean: Tensor
    scale: Tensor
    limit: Tensor | None
    fitted: Tensor

    def __init__(self, space: gym.Space[Any], standardize: bool = True, raw: bool = False) -> None:
        super().__init__()
        self.space = space = flat_space(space)
        self.is_raw, self._needs_float64 = raw, raw and needs_float64(space)
        self._classes: list[int] = []
        assert space.shape is not None
        self.shape: tuple[int, ...] = (int(np.prod(space.shape)),)
        if not raw and (sizes := classes_of(space)) is not None:
            self._classes = np.ravel(sizes).tolist()
            self._starts = np.ravel(getattr(space, "start", 0)).tolist()
            self.shape = (sum(self._classes),)
        elif not raw and is_image(space):
            self._channels_last = channels_last(space)
            self.shape = tuple(np.roll(space.shape, int(self._channels_last)).tolist())
        self._standardize = standardize and not (raw or self._classes)
        size = self.shape if self._standardize else (0,)
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        limit = None
        if isinstance(space, TreeBox):
            limit = self._tensor(_tree_moments(space.layout, allocate(space, 0))[2])
        self.register_buffer("limit", limit, persistent=False)
        self.register_buffer("fitted", torch.tensor(not self._standardize))

    def fit(self, values: Array) -> None:
        """Take the statistics of `values`, `(rows, *space.shape)`, unless some are already set."""
        if self.fitted:
            return
        if is_image(self.space):
            images = self._images(self._tensor(values[:: 1 + len(values) // _MAX_IMAGES]))
            self.mean.copy_(images.mean(dim=0))
            self.scale.fill_(1 / max(_IMAGE_STDS * float((images - self.mean).std()), 0.05))
        else:
            mean, std = _column_moments(self.space, values.reshape(len(values), -1))
            self.mean.copy_(self._tensor(mean))
            self.scale.copy_(self._tensor(1.0 / std))
        self.fitted.fill_(True)

    def forward(self, values: Array | Tensor) -> Tensor:
        """From `(rows, *space.shape)` to `(rows, *shape)`, on this module's device."""
        if self.is_raw:  # as floats, since a gradient penalty differentiates by them
            batch = self._float64(values) if self._needs_float64 else self._tensor(values).float()
            return batch.reshape(batch.shape[0], *self.shape)
        batch = self._tensor(values)
        if is_image(self.space):
            images = self._images(batch)
            return images.sub_(self.mean).mul_(self.scale) if self._standardize else images
        batch = batch.reshape(batch.shape[0], int(np.prod(self.space.shape or ())))
        if self._classes:
            columns = zip(batch.long().T, self._starts, self._classes, strict=True)
            hot = [nn.functional.one_hot(column - start, n) for column, start, n in columns]
            return torch.cat(hot, dim=1).float()
        if not self._standardize:
            return batch.float()
        limit: Any = _CLIP if self.limit is None else self.limit
        return (batch.float() - self.mean).mul_(self.scale).clamp_(-limit, limit)

    def _tensor(self, values: Array | Tensor) -> Tensor:
        return to_device(values, self.mean.device)

    def _float64(self, values: Array | Tensor) -> Tensor:
        if not holds_float64(device := self.mean.device):
            raise InputError(
                f"a custom model gets its observations exactly, and those of {self.space} need "
                f"float64, which the device {device} lacks; use float32 observations, or the CPU"
            )
        return torch.as_tensor(dense(values), device=device).double()

    def _images(self, batch: Tensor) -> Tensor:
        """Images in [0, 1], `(rows, channels, height, width)`.

        In memory the channels lie last, where convolutions are quickest.
        """
        batch = batch.permute(0, 3, 1, 2) if self._channels_last else batch
        return batch.contiguous(memory_format=torch.channels_last) / 255.0


def needs_float64(space: gym.Space[Any]) -> bool:
    """Whether the space has values that float32 cannot hold exactly."""
    return (space if isinstance(space, TreeBox) else TreeBox(space)).dtype == np.float64


def _moments(values: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation. A column that never varies keeps its scale."""
    if not len(values):
        return np.zeros(values.shape[1]), np.ones(values.shape[1])
    std = values.std(axis=0, dtype=np.float64)
    return values.mean(axis=0, dtype=np.float64), np.where(std > 1e-6, std, 1.0)


def _column_moments(space: gym.Space[Any], rows: Array) -> Any:
    """The mean and the standard deviation, each `(columns,)`, that standardise `rows`.

    All items of a set share their statistics, so that their order stays meaningless. An item's
    first column, which says whether it is present, is left as it is.
    """
    if isinstance(space, TreeBox):
        return _tree_moments(space.layout, rows)[:2]
    mean, std = _moments(rows)
    if isinstance(space, SetBox):
        items = space.split(rows)[1]
        item_mean, item_std = _moments(items[items[..., 0] > 0.5])
        item_mean[0], item_std[0] = 0.0, 1.0
        mean[len(space.features) :] = np.tile(item_mean, space.max_items)
        std[len(space.features) :] = np.tile(item_std, space.max_items)
    return mean, std


def _tree_moments(node: Node, rows: Array) -> Array:
    """`(3, columns)`: mean, standard deviation and clipping limit. A list's items share theirs."""
    if isinstance(node, Fields):
        return np.hstack([_tree_moments(part, rows[:, at]) for part, at in node.parts.values()])
    unchanged = np.array([[0.0], [1.0], [np.inf]])
    if isinstance(node, Items):
        of_items = _tree_moments(node.item, node.item_rows(rows)[node.present(rows)])
        return np.hstack([unchanged, np.tile(of_items, node.max_len)])
    if isinstance(node.space, gym.spaces.Box) and not is_image(node.space):
        return np.array([*_moments(rows), np.full(node.size, _CLIP)])
    return np.tile(unchanged, node.size)
