"""Choosing a network's torch device, and moving arrays there."""

import numpy as np
import torch
from torch import Tensor, nn

from hrl.protocols import Array
from hrl.runtime.frames import dense

_SMALL_WEIGHTS = 200_000


def is_small(network: nn.Module) -> bool:
    """Whether it has at most 200,000 weights and no convolution.

    An operation of such a network is over before a GPU or a second thread could speed it up.
    """
    convolves = any(isinstance(one, nn.modules.conv._ConvNd) for one in network.modules())
    return not convolves and sum(one.numel() for one in network.parameters()) <= _SMALL_WEIGHTS


def choose_device(asked: torch.device | str, network: nn.Module) -> torch.device:
    """The device for a network. `auto` is a CUDA GPU if there is one, unless the network is small.

    Any other name stands for itself.
    """
    if asked == "auto":
        asked = "cpu" if is_small(network) or not torch.cuda.is_available() else "cuda"
    return torch.device(asked)


def to_device(values: Array | Tensor, device: torch.device) -> Tensor:
    """`values` as a tensor on `device`. Floats become float32 first: `mps` has no float64."""
    if isinstance(values, Tensor):
        return (values.float() if values.is_floating_point() else values).to(device)
    array = np.asarray(dense(values))
    if array.dtype.kind == "f":
        array = array.astype(np.float32, copy=False)
    return torch.as_tensor(array, device=device)


def holds_float64(device: torch.device) -> bool:
    return device.type in ("cpu", "cuda")
