"""The calls that are under way, which must end before the interpreter does.

Python does not wait for a daemon thread. Its call would go on while the libraries beneath it are
taken apart, and would leave its temporary files.
"""

import atexit
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

MOST_SECONDS_AT_EXIT = 60

_busy: set[int] = set()  # Threads that are in the package's own code.
_exiting: int | None = None  # The thread that is ending the interpreter.


def is_abandoned() -> bool:
    return _exiting not in (None, threading.get_ident())


def stop_if_abandoned() -> None:
    if is_abandoned():
        raise SystemExit  # Which ends a thread in silence.


@contextmanager
def _marked(is_busy: bool) -> Iterator[None]:
    thread = threading.get_ident()
    was_busy = thread in _busy
    (_busy.add if is_busy else _busy.discard)(thread)
    try:
        yield
    finally:
        (_busy.add if was_busy else _busy.discard)(thread)


@contextmanager
def ending_before_exit() -> Iterator[None]:
    with _marked(is_busy=True):
        stop_if_abandoned()
        yield


@contextmanager
def in_users_code() -> Iterator[None]:
    """The exit does not wait for it, since it may never return. The engine is idle meanwhile."""
    stop_if_abandoned()
    try:
        with _marked(is_busy=False):
            yield
    finally:
        if is_abandoned():
            # The exit may be too far on for the engine to wake.
            _busy.discard(threading.get_ident())
            threading.Event().wait()


@atexit.register
def _end_calls() -> None:
    global _exiting
    _exiting = threading.get_ident()
    deadline = time.monotonic() + MOST_SECONDS_AT_EXIT
    while _busy - {_exiting} and time.monotonic() < deadline:
        time.sleep(0.01)


os.register_at_fork(after_in_child=lambda: _busy.intersection_update({threading.get_ident()}))
