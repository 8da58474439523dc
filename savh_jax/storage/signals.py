"""SIGTERM, which a scheduler sends before it takes a machine away, handled as Ctrl-C is."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType

__all__ = ["sigterm_as_interrupt"]


class _Handler:
    """Interrupts once, so that a second signal cannot cut short the save that the first began."""

    was_called = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if not self.was_called:
            self.was_called = True
            raise KeyboardInterrupt("SIGTERM")


@contextlib.contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Raise `KeyboardInterrupt` in the block on SIGTERM, unless that signal is being ignored.

    The caller's own handler is put back afterwards, and then hears of the signal too.
    """
    previous = signal.getsignal(signal.SIGTERM)
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or previous in (signal.SIG_IGN, None) or isinstance(previous, _Handler):
        yield
        return
    handler = _Handler()
    signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
        if handler.was_called and callable(previous):
            previous(signal.SIGTERM, None)
