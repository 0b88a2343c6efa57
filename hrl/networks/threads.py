"""Threads for small networks: each gets a part of the work, and not a share of each operation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import nn

from hrl.networks.trees import CustomEncoder
from hrl.runtime.threads import on_threads

_SMALL_WEIGHTS = 200_000
_OWN_PACKAGES = ("discriminators", "hrl", "torch")
_threads = ContextVar("threads", default=1)


@contextmanager
def spread(*models: Any) -> Iterator[None]:
    """Inside, torch's threads work side by side on separate parts of a training with `models`.

    An operation of a small network is over before a second thread has been of much use. The
    actor and the critic, or two halves of a round's ticks, are worth a thread each. The results
    are those of one thread. Nothing changes unless all of `models` are this project's own, small
    and on the CPU.
    """
    threads = torch.get_num_threads()
    if threads == 1 or not all(map(_is_small, models)):
        yield
        return
    token = _threads.set(threads)
    try:
        with one_thread():
            yield
    finally:
        _threads.reset(token)


@contextmanager
def one_thread() -> Iterator[None]:
    if (threads := torch.get_num_threads()) == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def thread_count() -> int:
    """torch's, also while they are spread."""
    return max(_threads.get(), torch.get_num_threads())


def side_by_side(*calls: Callable[[], Any]) -> list[Any]:
    """Each call's result. Outside `spread` they run in turn."""
    lanes, with_gradients = min(_threads.get(), len(calls)), torch.is_grad_enabled()
    results: list[Any] = [None] * len(calls)
    waiting = iter(range(len(calls)))

    def work() -> None:
        with torch.set_grad_enabled(with_gradients):
            for index in waiting:
                results[index] = calls[index]()

    on_threads([work] * max(lanes, 1))
    return results


def _is_small(model: Any) -> bool:
    """And safe to run twice at once, which a model that keeps statistics or draws is not."""
    if not isinstance(model, nn.Module):
        return _is_plain(model)
    weights = list(model.parameters())
    return (
        sum(one.numel() for one in weights) <= _SMALL_WEIGHTS
        and all(one.device.type == "cpu" for one in weights)
        and all(map(_is_plain, model.modules()))
    )


def _is_plain(layer: Any) -> bool:
    if isinstance(layer, CustomEncoder | nn.Conv2d | nn.RReLU) or hasattr(
        layer, "parametrizations"
    ):
        return False
    return type(layer).__module__.partition(".")[0] in _OWN_PACKAGES
