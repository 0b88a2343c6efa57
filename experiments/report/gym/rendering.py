"""Frames of a Gymnasium episode: `render_episode` replays it, and `ForkedRenderer` guards that.

The guard is a child process, since a graphics library may abort the process that calls it.
"""

import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from experiments.report.page import describe_error, noting_failure
from hrl.errors import InputError
from hrl.options.batches.gym_batch import env_action
from hrl.protocols import Array
from hrl.trees import flat_space

_FRAME_TIMEOUT_S = 20.0

Draw = Callable[[], Iterable[Array]]


def render_episode(
    make_env: Callable[[], gym.Env[Any, Any]], actions: Array, every: int, seed: int
) -> Iterator[Array]:
    """Replay `actions` in a new env, and render the start, every so many ticks, and the end.

    `seed` is that of the episode's reset. Each frame is a new `(height, width, 3)` array of uint8.
    """
    os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")  # or pygame looks for a display
    env = make_env()
    try:
        space = flat_space(env.action_space)
        env.reset(seed=seed)
        yield _frame(env)
        for tick, action in enumerate(actions, start=1):
            ended = any(env.step(env_action(action, space))[2:4])
            if ended or tick % every == 0 or tick == len(actions):
                yield _frame(env)
            if ended:
                return
    finally:
        with noting_failure("Closing the env that drew", []):
            env.close()


def _frame(env: gym.Env[Any, Any]) -> Array:
    frame = np.asarray(env.render())
    if frame.shape[2:] != (3,):
        raise InputError(f"expected an RGB image from the env's render(), got shape {frame.shape}")
    return frame.astype(np.uint8)  # a copy, since an env may draw into one buffer


class ForkedRenderer:
    """Runs drawing functions in a child process, so that a crash in one does not end this process.

    The child is forked, so it knows every env that this process has registered, and imports
    nothing again. This process draws by itself where a fork is no option: on systems other than
    Linux, in a daemon process, and once a child has hung. A child hangs if the env needs something
    that a fork loses, such as a thread pool, or an OpenGL context that this process already used.
    """

    def __init__(self) -> None:
        self._forks = sys.platform == "linux" and not multiprocessing.current_process().daemon

    def frames(self, draw: Draw) -> Iterator[Array]:
        """The frames of `draw()`. An exception or a crash in the child is an `InputError` here."""
        received = 0
        if self._forks:
            with _forked(draw) as (child, reader):
                while reader.poll(_FRAME_TIMEOUT_S):
                    if (frame := _receive_frame(child, reader)) is None:
                        return
                    yield frame
                    received += 1
            self._forks = False
        yield from islice(draw(), received, None)


@contextmanager
def _forked(draw: Draw) -> Iterator[tuple[BaseProcess, Connection]]:
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_send_frames, args=(draw, reader, writer))
    with reader:
        with writer, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
            child.start()
        try:
            yield child, reader
        finally:
            child.kill()
            child.join()


def _receive_frame(child: BaseProcess, reader: Connection) -> Array | None:
    """The child's next frame, or `None` after the last."""
    try:
        message = reader.recv()
    except EOFError:
        child.join()
        raise InputError(f"the process that drew ended with exit code {child.exitcode}") from None
    if isinstance(message, str):
        raise InputError(message)
    return message


def _send_frames(draw: Draw, reader: Connection, writer: Connection) -> None:
    """The child's work: send each frame, and then `None` or the message of an error."""
    reader.close()  # so that sending fails once the parent has gone
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    torch.set_num_threads(1)  # its pool of threads does not survive a fork
    warnings.simplefilter("ignore")
    sys.unraisablehook = lambda _: None  # a viewer that could not start fails again in __del__
    with suppress(BrokenPipeError):
        try:
            for frame in draw():
                writer.send(frame)
            writer.send(None)
        except Exception as error:
            writer.send(describe_error(error))
