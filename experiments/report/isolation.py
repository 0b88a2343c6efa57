"""Drawing in a child process, since a graphics library may abort the one that calls it."""

import multiprocessing
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import torch

from experiments.report.notes import describe
from hrl.errors import InputError
from hrl.protocols import Array

_FIRST_FRAME_S = 20.0


class IsolatedDrawing:
    """Runs functions that draw, so that a crash in one does not end this process.

    The child is forked, so it knows every env that this process has registered, and imports
    nothing again. This process draws by itself where a fork cannot: on systems other than Linux,
    and once a child has hung, as it does if OpenGL was already in use here for observations.
    """

    def __init__(self) -> None:
        self._forks = sys.platform == "linux"

    def frames(self, draw: Callable[[], Iterable[Array]]) -> Iterator[Array]:
        """The frames of `draw()`. An exception or a crash in the child is an `InputError` here."""
        if self._forks:
            with _forked(draw) as (child, reader):
                self._forks = reader.poll(_FIRST_FRAME_S)
                if self._forks:
                    yield from _receive_frames(child, reader)
                    return
        yield from draw()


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


def _receive_frames(child: BaseProcess, reader: Connection) -> Iterator[Array]:
    try:
        while (frame := reader.recv()) is not None:
            if isinstance(frame, str):
                raise InputError(frame)
            yield frame
    except EOFError:
        child.join()
        raise InputError(f"the process that drew ended with exit code {child.exitcode}") from None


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
