"""Closes every descriptor, as a daemon does. The file that it then opens is its own."""

import os
import signal

os.closerange(3, 1024)
with open(f"own-{os.environ['SLURM_PROCID']}", "w") as file:
    os.kill(os.getpid(), signal.SIGURG)
    file.write("mine\n")
