"""`terminal.py AWAITED TYPED ... -- COMMAND`: runs COMMAND at a terminal, and types at each cue."""

import os
import pty
import signal
import sys
from contextlib import suppress

cut = sys.argv.index("--")
script, command = [os.fsencode(word) for word in sys.argv[1:cut]], sys.argv[cut + 1 :]
child, terminal = pty.fork()
if not child:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execvp(command[0], command)
signal.alarm(120)
seen = b""
with suppress(OSError):
    while data := os.read(terminal, 4096):
        os.write(1, data)
        seen += data
        if script and script[0] in seen:
            os.write(terminal, script[1])
            seen, script = b"", script[2:]
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
