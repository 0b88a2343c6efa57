"""Keeps a worker process alive for as long as its parent, and no longer.

A terminal or a scheduler signals a whole process group. The parent may put its answer off until
it has finished a round and saved, and needs its workers until then.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker

_IS_POSIX = sys.platform != "win32"
_STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, *([signal.SIGUSR2] if _IS_POSIX else [])]
_SECONDS_AFTER_PARENT = 2.0  # for an idle worker to close its envs


@contextmanager
def stop_signals_held() -> Iterator[None]:
    """Block the stop signals while workers are started.

    The workers inherit the block, and so survive those signals while they import. This process
    still gets its own, at the latest when the `with` statement ends.
    """
    if not _IS_POSIX:
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        resource_tracker.ensure_running()  # the first spawn would start it, and unblock two of them
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def follow_parent() -> None:
    """In a worker: leave the signals to the parent, and end soon after it, even inside a step."""
    for number in _STOP_SIGNALS:
        # A program that an env starts would inherit SIG_IGN, and then resist the env's terminate().
        signal.signal(number, signal.SIG_IGN if number == signal.SIGINT else lambda *_: None)
        if _IS_POSIX:
            signal.siginterrupt(number, False)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    threading.Thread(target=_exit_after_parent, daemon=True).start()


def _exit_after_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    time.sleep(_SECONDS_AFTER_PARENT)
    os._exit(1)
