"""How a command ends when it is interrupted or the disk fills."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from stationcast.errors import StationcastError

INTERRUPTED = 130


@contextmanager
def quiet_interruption() -> Iterator[None]:
    """End with one line after Ctrl-C, even if a library has turned it into an error of its own."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed = threading.Event()

    def interrupt(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        # From here on, a second Ctrl-C ends the process at once.
        signal.signal(signal.SIGINT, signal.SIG_DFL if pressed.is_set() else signal.default_int_handler)
        if pressed.is_set():
            print("Interrupted.", file=sys.stderr)
            sys.exit(INTERRUPTED)


def sentence_for(error: StationcastError | OSError) -> str:
    """What to tell the user. A full disk can stop any library; other system errors are raised again."""
    if isinstance(error, StationcastError):
        return str(error)
    from stationcast._util import outputs

    if not outputs.is_full(error):
        raise error
    return str(outputs.write_error(error.filename or "a temporary file or standard output", error))
