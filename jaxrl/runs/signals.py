"""Putting off a request to stop until the run has been saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

from jaxrl.engine import Listener, Progress


class StopRequest:
    """Holds back the exception that is to end a run, until the runner calls `check`.

    Attributes:
        error: That exception, once a stop has been requested.
    """

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self._immediate = False

    def check(self) -> None:
        """Raises the exception, if a stop has been requested."""
        if self.error:
            raise self.error

    @contextlib.contextmanager
    def immediate(self) -> Iterator[None]:
        """Lets a signal interrupt the code inside at once."""
        try:
            self._immediate = True
            self.check()
            yield
        finally:
            self._immediate = False

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Turns Ctrl-C, SIGTERM and a hang-up into a request. A second Ctrl-C does not wait."""

        def handle(number: int, _: Any) -> None:
            at_once = self._immediate or (self.error is not None and number == signal.SIGINT)
            self.error, self._immediate = KeyboardInterrupt(), False
            if at_once:
                raise self.error

        numbers = [signal.SIGINT, signal.SIGTERM]
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            numbers.append(signal.SIGHUP)  # Under nohup it stays ignored.
        possible = threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, handle) for number in numbers if possible}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def catching_errors(self, listener: Listener) -> Listener:
        """Returns a listener whose exceptions, as for a closed pipe, become a request."""

        def listen(progress: Progress) -> None:
            try:
                listener(progress)
            except (Exception, SystemExit) as error:
                self.error = error

        return listen
