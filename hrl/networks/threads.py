"""How many CPU threads torch has, and `data_parallel`, which gives each a task of its own."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import joblib
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from hrl.networks.devices import is_small
from hrl.networks.trees import CustomEncoder
from hrl.networks.user_model import UserModel
from hrl.runtime.threads import on_threads

_KNOWN_PACKAGES = ("discriminators", "hrl", "torch")
_threads = ContextVar("threads", default=1)


def keep_to_usable_cores() -> None:
    """Lower the threads of torch and of NumPy's BLAS to the cores that this process may use.

    Those libraries count the machine's cores. In a container with a CPU quota, or under an
    affinity mask, so many threads only wait for one another. `OMP_NUM_THREADS` overrules this.
    """
    cores = joblib.cpu_count()
    if torch.get_num_threads() > cores and not os.environ.get("OMP_NUM_THREADS"):
        torch.set_num_threads(cores)
        threadpool_limits(cores, "blas")


@contextmanager
def data_parallel(*models: Any) -> Iterator[None]:
    """A context in which each of torch's threads takes a separate part of a training.

    Normally torch splits every operation among its threads. An operation of a small network is
    over before that pays. Inside this context each operation runs on one thread, and the threads
    take larger tasks: the actor and the critic, or two halves of a round's ticks. The results are
    exactly those of a single thread.

    Args:
        *models: the policy, the discriminator and whatever else is used inside. The context does
            nothing unless each is this project's own, is on the CPU, and has at most 200,000
            weights and no convolution or spectral norm.
    """
    threads = torch.get_num_threads()
    if threads == 1 or not all(map(_model_suits, models)):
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
    """A context in which torch runs each operation on a single thread."""
    if (threads := torch.get_num_threads()) == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def thread_count() -> int:
    """The number of threads that torch was given, also inside `data_parallel`."""
    return max(_threads.get(), torch.get_num_threads())


def run_in_parallel(*calls: Callable[[], Any]) -> list[Any]:
    """Each call's result, in order. Outside `data_parallel` the calls run one after another."""
    return on_threads(calls, _threads.get())


def _model_suits(model: Any) -> bool:
    """Whether `data_parallel` may be used with this model."""
    if not isinstance(model, nn.Module):
        return _layer_suits(model)
    return (
        is_small(model)
        and all(one.device.type == "cpu" for one in model.parameters())
        and all(map(_layer_suits, model.modules()))
    )


def _layer_suits(layer: Any) -> bool:
    """False for what may keep statistics or draw random numbers, and so not run twice at once."""
    is_known = type(layer).__module__.partition(".")[0] in _KNOWN_PACKAGES
    is_excluded = isinstance(layer, CustomEncoder | UserModel | nn.RReLU)
    return is_known and not is_excluded and not hasattr(layer, "parametrizations")
