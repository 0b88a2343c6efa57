"""`ModeLock`: keeps a network in eval mode except during a gradient step."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn


class ModeLock:
    """Switches a network's mode, and makes a thread that acts wait for another's gradient step.

    A copy or a pickle of it is a new lock, so the network that holds it can still be copied.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    @contextmanager
    def training(self, network: nn.Module) -> Iterator[None]:
        """Inside, `network` is in training mode. Afterwards it is in eval mode."""
        with self._lock:
            try:
                network.train()
                yield
            finally:
                network.eval()

    @contextmanager
    def evaluating(self, network: nn.Module) -> Iterator[None]:
        """Inside and afterwards, `network` is in eval mode."""
        with self._lock:
            if network.training:
                network.eval()
            yield


@contextmanager
def running_statistics(network: nn.Module) -> Iterator[None]:
    """Inside, batch normalisation uses its running statistics, as it must for a single row."""
    norm = nn.modules.batchnorm._BatchNorm
    layers = [layer for layer in network.modules() if isinstance(layer, norm) and layer.training]
    try:
        for layer in layers:
            layer.eval()
        yield
    finally:
        for layer in layers:
            layer.train()
