"""`to_device`: moving arrays to a torch device as float32, since Apple's `mps` has no float64."""

import numpy as np
import torch
from torch import Tensor

from hrl.protocols import Array
from hrl.runtime.frames import dense


def to_device(values: Array | Tensor, device: torch.device) -> Tensor:
    """`values` as a tensor on `device`. Floats become float32 before they move."""
    if isinstance(values, Tensor):
        return (values.float() if values.is_floating_point() else values).to(device)
    array = np.asarray(dense(values))
    if array.dtype.kind == "f":
        array = array.astype(np.float32, copy=False)
    return torch.as_tensor(array, device=device)


def holds_float64(device: torch.device) -> bool:
    return device.type in ("cpu", "cuda")
