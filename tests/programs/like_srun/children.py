"""A rank that has joined starts every kind of child, and none of them is taken for it."""

import atexit
import multiprocessing
import os
import subprocess
import sys
import warnings

if __name__ == "__main__":
    import jax
    from jax.experimental.multihost_utils import process_allgather

    warnings.filterwarnings("ignore", ".*fork")
    atexit.register(print, "hook from before joining")
    jax.distributed.initialize()
    atexit.register(print, "hook from after joining")
    for method in "fork", "spawn", "forkserver":
        context = multiprocessing.get_context(method)
        pool = context.Pool(1)
        answer = pool.apply(abs, [-1])
        # Not terminate(): by hand, a forked worker swallows SIGTERM as JAX does, and may never end.
        pool.close()
        pool.join()
        child = context.Process(target=sys.exit, args=[3])
        child.start()
        child.join()
        print(method, answer, child.exitcode, flush=True)
    if not (pid := os.fork()):
        os._exit(4)
    print("os.fork", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    if jax.process_index() == 0:
        outside = {name: value for name, value in os.environ.items() if not name.startswith("SLURM")}
        subprocess.run([sys.executable, "helper.py"], env=outside, check=True)
    print("gathered", process_allgather(jax.process_index()))
