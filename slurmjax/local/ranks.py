"""What srun does, on one machine: `ranks.py FIRST COUNT JOIN COMMAND...`. Runs as a script of its own."""

import ctypes
import glob
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
GRACE = 3  # seconds between SIGTERM and SIGKILL
printing = threading.Lock()


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def die_with_parent() -> None:
    prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def label(source: IO[bytes], target: IO[bytes], rank: int) -> None:
    """Passes output on in whole lines. A progress bar's carriage return ends a line too."""
    prefix, rest = b"%d: " % rank, b""
    while True:
        data = os.read(source.fileno(), 1 << 16)
        lines = (rest + data).splitlines(keepends=True)
        unfinished = data and not data.endswith((b"\n", b"\r")) and len(lines[-1]) < 1 << 16
        rest = lines.pop() if unfinished else b""
        text = b"".join(prefix + line for line in lines)
        with printing, suppress(OSError):
            target.write(text if text.endswith((b"\n", b"\r")) or not text else text + b"\n")
            target.flush()
        if not data:
            return


def kill_orphans() -> None:
    """As a subreaper, this process inherits whatever the ranks leave, however it detached itself."""
    while True:
        for path in glob.glob("/proc/[0-9]*/stat"):
            with suppress(OSError), open(path, "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    os.kill(int(path.split("/")[2]), signal.SIGKILL)
        try:
            os.wait()
        except ChildProcessError:
            return


def main(first: int, count: int, kill_on_bad_exit: bool, command: list[str]) -> int:
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    die_with_parent()
    stopping = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: stopping.set())
    tasks, labellers = [], []
    for rank in range(first, first + count):
        task = subprocess.Popen(
            command,
            env=os.environ | {"_SLURMJAX_RANK": str(rank)},
            stdin=subprocess.DEVNULL if rank else None,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        tasks.append(task)
        for source, target in (task.stdout, sys.stdout.buffer), (task.stderr, sys.stderr.buffer):
            labellers.append(threading.Thread(target=label, args=(source, target, rank), daemon=True))
            labellers[-1].start()

    def relay(number: int, _: object) -> None:
        for task in tasks:
            task.send_signal(number)

    for number in signal.SIGUSR1, signal.SIGUSR2:
        signal.signal(number, relay)
    deadline = None
    while None in (codes := [task.poll() for task in tasks]):
        if deadline is None and (stopping.is_set() or (kill_on_bad_exit and any(codes))):
            deadline = time.monotonic() + GRACE
            for task in tasks:
                task.terminate()
        elif deadline and time.monotonic() > deadline:
            for task in tasks:
                task.kill()
        time.sleep(0.05)
    kill_orphans()
    for thread in labellers:
        thread.join()
    return max(128 - task.returncode if task.returncode < 0 else task.returncode for task in tasks)


if __name__ == "__main__":
    try:
        os._exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "auto", sys.argv[4:]))
    except OSError as error:
        print(f"can't start the ranks: {error}", file=sys.stderr)
        kill_orphans()
        sys.exit(127)
