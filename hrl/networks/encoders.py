"""Encoders from prepared observations to feature vectors, and the network built on them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from hrl.errors import InputError, check_choice, check_count
from hrl.networks.inputs import Inputs
from hrl.spaces import SetBox, is_image


def mlp(sizes: Sequence[int]) -> nn.Sequential:
    """Linear layers from `sizes[0]` to `sizes[-1]` features, each followed by a ReLU."""
    layers = ((nn.Linear(*fans), nn.ReLU(inplace=True)) for fans in pairwise(sizes))
    return nn.Sequential(*(layer for pair in layers for layer in pair))


class SetEncoder(nn.Module):
    """DeepSets: each item through one MLP, then the sum over those present."""

    def __init__(self, space: SetBox, hidden: Sequence[int]) -> None:
        super().__init__()
        self.space = space
        self.item = mlp([len(space.item_features), *hidden])

    def forward(self, obs: Tensor) -> Tensor:
        own, items = self.space.split(obs)
        rows, slots = (items[..., 0] > 0.5).nonzero(as_tuple=True)
        encoded = self.item(items[rows, slots])
        pooled = encoded.new_zeros(len(obs), encoded.shape[1]).index_add_(0, rows, encoded)
        return torch.cat([own, pooled / math.sqrt(self.space.max_items)], dim=1)


def _cnn(channels: int, height: int, width: int) -> nn.Sequential:
    """The DQN paper's convolutions (Mnih et al. 2015); two small ones where they would not fit."""
    large = min(height, width) >= 36
    shapes = [(32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0)] if large else [(16, 3, 2, 1)] * 2
    layers: list[nn.Module] = []
    for filters, size, stride, padding in shapes:
        layers += [nn.Conv2d(channels, filters, size, stride, padding), nn.ReLU()]
        channels = filters
    return nn.Sequential(*layers, nn.Flatten())


def build_encoder(inputs: Inputs, kind: str, item_hidden: Sequence[int]) -> nn.Module:
    """`auto` is `set` for a `SetBox`, `cnn` for an image and `mlp` for anything else."""
    check_choice("encoder", kind, ("auto", "mlp", "set", "cnn"))
    space = inputs.space
    if kind in ("auto", "set") and isinstance(space, SetBox):
        return SetEncoder(space, item_hidden)
    if kind in ("auto", "cnn") and is_image(space):
        return _cnn(*inputs.shape)
    if kind in ("auto", "mlp"):
        return nn.Flatten()
    wanted = "a SetBox" if kind == "set" else "a uint8 Box of three axes"
    raise InputError(f"the {kind} encoder expected {wanted}, got {space}")


class Network(nn.Module):
    """An encoder and an MLP, from what `inputs` gives to `outputs` numbers.

    With `views` above 1 it takes several observations through the one encoder. `extra_features`
    more numbers, such as an action, join after it.
    """

    def __init__(
        self,
        inputs: Inputs,
        outputs: int,
        *,
        encoder: str = "auto",
        hidden: Sequence[int] = (64, 64),
        item_hidden: Sequence[int] = (32, 32),
        views: int = 1,
        extra_features: int = 0,
        output_gain: float = 1.0,
    ) -> None:
        super().__init__()
        for size in (*hidden, *item_hidden):
            check_count("a hidden layer's size", size)
        self.encoder = build_encoder(inputs, encoder, item_hidden)
        with torch.no_grad():
            features = self.encoder(torch.zeros(1, *inputs.shape)).shape[1]
        sizes = [views * features + extra_features, *hidden]
        self.trunk, self.head = mlp(sizes), nn.Linear(sizes[-1], outputs)
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
                nn.init.orthogonal_(layer.weight, output_gain if layer is self.head else 2**0.5)
                # Above 0, or an input of zeros would give no ReLU a gradient.
                nn.init.constant_(layer.bias, 0.0 if layer is self.head else 0.01)

    def forward(self, *views: Tensor, extra: Tensor | None = None) -> Tensor:
        parts = [self.encoder(view) for view in views] + ([] if extra is None else [extra])
        return self.head(self.trunk(parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)))
