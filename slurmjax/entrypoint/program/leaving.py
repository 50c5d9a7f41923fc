"""How a failed program ends: without JAX's shutdown barrier, which would hold every node."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from . import patches

# Seconds that a thread or an exit hook may keep the nodes.
TIME_ALONE, TIME_IN_COMPANY = 30, 3


def fail(status: int, alone: bool) -> None:
    seconds = TIME_ALONE if alone else TIME_IN_COMPANY
    backstop = threading.Timer(seconds, os._exit, [status])
    backstop.daemon = True
    try:
        backstop.start()
    except RuntimeError:  # Python 3.12.0 to 3.12.2 start no thread now
        signal.alarm(seconds)
    if not alone:
        patches.exit_hooks.run_all_others()
        exit_now(status)


def exit_now(status: int) -> NoReturn:
    """Skips Python's shutdown, but not what the program has written."""
    import gc

    files = (each for each in gc.get_objects() if io.IOBase.__base__ in type(each).__mro__)
    for stream in (sys.stdout, sys.stderr, *files):
        with suppress(Exception):
            if stream.writable():
                stream.flush()
    os._exit(status)
