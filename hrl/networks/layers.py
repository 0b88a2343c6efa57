"""The building blocks of the encoders: an MLP, a CNN, and sum pooling over a set."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from hrl.runtime.checks import check_fits_memory

_BYTES_PER_WEIGHT = 16  # a float32, its gradient, and Adam's two moments


def check_weights_fit(name: str, weights: int) -> None:
    """Refuse layers with more weights than can be trained in memory."""
    check_fits_memory(name, _BYTES_PER_WEIGHT * weights)


def mlp(sizes: Sequence[int], activation: Callable[[], nn.Module] | None = None) -> nn.Sequential:
    """Linear layers from `sizes[0]` to `sizes[-1]` features, each followed by `activation()`.

    The default is a ReLU.
    """
    weights = sum(int(inputs + 1) * int(outputs) for inputs, outputs in pairwise(sizes))
    check_weights_fit(f"layers of sizes {list(sizes[1:])}", weights)
    make = activation or partial(nn.ReLU, inplace=True)
    layers = ((nn.Linear(*fans), make()) for fans in pairwise(sizes))
    return nn.Sequential(*(layer for pair in layers for layer in pair))


def cnn(channels: int, height: int, width: int) -> nn.Sequential:
    """The convolutions of DQN (Mnih et al. 2015), or two small ones for a side under 36 pixels."""
    large = min(height, width) >= 36
    shapes = [(32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0)] if large else [(16, 3, 2, 1)] * 2
    layers: list[nn.Module] = []
    for filters, size, stride, padding in shapes:
        layers += [nn.Conv2d(channels, filters, size, stride, padding), nn.ReLU()]
        channels = filters
    return nn.Sequential(*layers, nn.Flatten())


def sum_pool(item: Callable[[Tensor], Tensor], items: Tensor, present: Tensor) -> Tensor:
    """Encode sets as Deep Sets does (Zaheer et al. 2017): Σᵢ item(xᵢ) / √places over present items.

    Args:
        item: the network for a single item.
        items: `(rows, places, features)`.
        present: `(rows, places)` whether each place holds an item.

    Returns:
        `(rows, encoded features)`, which does not depend on the order of the items.
    """
    if torch.onnx.is_in_onnx_export():  # skipping the padding would bake the example into a graph
        encoded = item(items.flatten(0, 1)).unflatten(0, (-1, items.shape[1]))
        return torch.where(present[..., None], encoded, 0.0).sum(dim=1) / math.sqrt(items.shape[1])
    (chosen,) = present.flatten().nonzero(as_tuple=True)
    rows, encoded = chosen // items.shape[1], item(items.flatten(0, 1).index_select(0, chosen))
    sums = encoded.new_zeros(len(items), encoded.shape[1]).index_add_(0, rows, encoded)
    return sums / math.sqrt(items.shape[1])


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Initialise networks from `seed`, and leave torch's global generator as it was."""
    with torch.random.fork_rng(devices=[], enabled=seed is not None):
        if seed is not None:
            torch.default_generator.manual_seed(seed)
        yield


@torch.no_grad()
def rescale_head(
    head: nn.Linear, mean: Tensor, spread: Tensor, returns: Tensor, rate: float = 0.2
) -> None:
    """Move a critic's scale towards that of `returns`, without changing any prediction.

    This is PopArt (van Hasselt et al. 2016). The value is V = spread · (w·h + b) + mean, where h is
    the critic's last hidden layer. The mean and the spread move by the share `rate`, and then:

        w ← w · old spread / spread
        b ← (b · old spread + old mean − mean) / spread
    """
    new_mean = torch.lerp(mean, returns.mean(), rate)
    new_spread = torch.lerp(spread, (returns - new_mean).square().mean().sqrt() + 1e-3, rate)
    head.weight.mul_(spread / new_spread)
    head.bias.mul_(spread).add_(mean - new_mean).div_(new_spread)
    mean.copy_(new_mean)
    spread.copy_(new_spread)
