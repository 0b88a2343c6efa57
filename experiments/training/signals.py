"""`StopSignals`, which defers Ctrl-C and SIGTERM until the training is between two rounds."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class StopSignals:
    """Defers Ctrl-C, SIGTERM, and SIGUSR2 if a launcher listens for it.

    A second Ctrl-C acts at once.

    Attributes:
        waiting: the numbers of the signals that have come and are not yet delivered.
    """

    def __init__(self) -> None:
        self.waiting: list[int] = []
        self._old_handlers: dict[int, Any] = {}

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Collect the signals inside the block, and deliver those that still wait at its end."""
        numbers = [signal.SIGINT, signal.SIGTERM]
        if (warning := getattr(signal, "SIGUSR2", None)) and callable(signal.getsignal(warning)):
            numbers.append(warning)
        if threading.current_thread() is threading.main_thread():
            heeded = [n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)]
            self._old_handlers = {number: signal.signal(number, self._note) for number in heeded}
        try:
            yield
        finally:
            for number, handler in self._old_handlers.items():
                signal.signal(number, handler)
        self.deliver()

    def deliver(self) -> None:
        """Give each waiting signal the effect that it would have had. Most end the process."""
        while self.waiting:
            number = self.waiting.pop(0)
            present = signal.signal(number, self._old_handlers[number])
            try:
                signal.raise_signal(number)
            finally:
                signal.signal(number, present)

    def _note(self, number: int, frame: Any) -> None:
        if number == signal.SIGINT and number in self.waiting:
            raise KeyboardInterrupt
        if number not in self.waiting:
            self.waiting.append(number)
