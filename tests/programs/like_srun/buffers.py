"""Rank 1 raises while both ranks hold data that only an orderly exit writes."""

import atexit
import gzip
import multiprocessing
import os
import sys
import time
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path


class Tracker:
    """Like W&B: a header at once, and the history from an exit hook."""

    def __init__(self, path):
        self.path, self.history = Path(path), []
        self.path.write_text("header\n")
        atexit.register(self.finish)

    def finish(self):
        with self.path.open("a") as file:
            file.writelines(self.history)


def load(ready):
    ready.set()
    time.sleep(600)


def main():
    import jax
    from jax.experimental.multihost_utils import sync_global_devices
    from tensorboardX import SummaryWriter

    blocked = "--blocked" in sys.argv
    jax.distributed.initialize()
    if "--skip-barrier" in sys.argv:
        # By hand, the failed rank would wait for the blocked one at JAX's shutdown barrier.
        atexit.register(os._exit, 1)
    rank = jax.process_index()
    tracker = Tracker(f"tracker-{rank}")
    if rank == 0:
        board = SummaryWriter("board", flush_secs=3600, max_queue=1000)
    for step in range(3):
        tracker.history.append(f"step {step}\n")
        if rank == 0:
            board.add_scalar("loss", step, step)
    if not blocked:
        # Only Python's own shutdown closes these.
        samples = gzip.open(f"samples-{rank}.gz", "wt")  # noqa: SIM115
        samples.write("sample\n")
        notes = open(f"notes-{rank}", "w")  # noqa: SIM115
        notes.write("note\n")
    if rank == 0 and not blocked:
        batch = SharedMemory(create=True, size=4096)
        atexit.register(batch.unlink)
        spawn = multiprocessing.get_context("spawn")
        ready = spawn.Event()
        spawn.Process(target=load, args=[ready], daemon=True).start()
        ready.wait()
    sync_global_devices("written")
    if rank == 1:
        raise ValueError("bad batch")
    if blocked:
        sync_global_devices("never")
    time.sleep(3)


if __name__ == "__main__":
    main()
