"""Drawing in a child process, since a graphics library may abort the one that calls it."""

import multiprocessing
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection

import torch

from experiments.report.notes import describe
from hrl.errors import InputError
from hrl.protocols import Array

_PATIENCE_S = 120.0  # for each frame


def draw_in_child(draw: Callable[[], Iterable[Array]]) -> Iterator[Array]:
    """The frames of `draw()`. Its exception, crash or hang is raised as an `InputError`.

    The child is forked, so it knows every env that this process has registered, and imports
    nothing again. Only Linux can fork a process that draws; elsewhere this one draws.
    """
    if sys.platform != "linux":
        yield from draw()
        return
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_send_frames, args=(draw, reader, writer))
    with writer, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
        child.start()
    try:
        while reader.poll(_PATIENCE_S):
            if (frame := reader.recv()) is None:
                return
            if isinstance(frame, str):
                raise InputError(frame)
            yield frame
        raise InputError(f"the env drew no frame in {_PATIENCE_S:g} s")
    except EOFError:
        child.join(_PATIENCE_S)
        raise InputError(f"the process that drew ended with exit code {child.exitcode}") from None
    finally:
        reader.close()
        child.kill()
        child.join()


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
