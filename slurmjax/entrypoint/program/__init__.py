"""All that runs inside the user's process. `start` runs in every Python, so it imports almost nothing."""

import _signal  # type: ignore[import-not-found]
import os
import sys

from . import patches

# How a supervisor ends a Python once another rank has failed, and the status for it.
DISMISSAL = _signal.SIGRTMAX - 2
DISMISSED = 128 + _signal.SIGKILL


def start(entrypoint: str) -> None:
    if not below("JOINED"):
        _signal.signal(DISMISSAL, lambda *_: sys.exit(DISMISSED))
        offer_stacks()
    # A worker is no rank, even where its parent has not imported JAX.
    first_pid = 0 if "--multiprocessing-fork" in getattr(sys, "argv", ()) else os.getpid()
    patches.watch_system_exit()
    plugin = patches.add_plugin(entrypoint)

    def adopt(jax: object) -> None:
        from . import member

        os.environ.setdefault("_SLURMJAX_IMPORTED", str(first_pid))
        member.adopt(jax, plugin)

    patches.after_import_of_jax(adopt)


def below(did: str) -> bool:
    """True below a process that has IMPORTED JAX, or has JOINED."""
    return os.environ.get(f"_SLURMJAX_{did}") not in (None, str(os.getpid()))


def offer_stacks() -> None:
    """On SIGURG, which is ignored by default, the stack goes to the supervisor. That needs no GIL."""
    import _socket
    import faulthandler

    # Reading the stacks of threads that are running can crash Python.
    faulthandler.enable(2, all_threads=False)
    try:
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        connection.setblocking(False)
        failed = connection.connect_ex(f"\0{os.environ.get('_SLURMJAX_SUPERVISOR')}-stacks")
    except OSError:
        return
    if failed:
        connection.close()
    else:
        connection.setblocking(True)
        faulthandler.register(_signal.SIGURG, connection.detach(), all_threads=False)
