"""Drawing in a child process, since a graphics library may abort the one that calls it."""

import multiprocessing
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import torch

from experiments.report.page import describe
from hrl.errors import InputError
from hrl.protocols import Array

_FRAME_TIMEOUT_S = 20.0


class IsolatedDrawing:
    """Runs functions that draw, so that a crash in one does not end this process.

    The child is forked, so it knows every env that this process has registered, and imports
    nothing again. This process draws by itself where a fork cannot: on systems other than Linux,
    in a daemon process, and once a child has hung. That happens if the env needs what a fork
    loses, such as a pool of threads, or the OpenGL context with which it made observations here.
    """

    def __init__(self) -> None:
        self._forks = sys.platform == "linux" and not multiprocessing.current_process().daemon

    def frames(self, draw: Callable[[], Iterable[Array]]) -> Iterator[Array]:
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
def _forked(draw: Callable[[], Iterable[Array]]) -> Iterator[tuple[BaseProcess, Connection]]:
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
    """None after the last."""
    try:
        message = reader.recv()
    except EOFError:
        child.join()
        raise InputError(f"the process that drew ended with exit code {child.exitcode}") from None
    if isinstance(message, str):
        raise InputError(message)
    return message


def _send_frames(
    draw: Callable[[], Iterable[Array]], reader: Connection, writer: Connection
) -> None:
    """Each frame, and then None or the text of an error."""
    reader.close()  # so that sending fails once the parent has gone
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    torch.set_num_threads(1)  # its pool of threads does not survive a fork
    warnings.simplefilter("ignore")
    sys.unraisablehook = lambda _: None  # a viewer that could not start fails again in __del__
    with suppress(BrokenPipeError):
        try:
            for frame in draw():
                writer.send(frame)
            writer.send(None)
        except Exception as error:
            writer.send(describe(error))
