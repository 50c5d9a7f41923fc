import atexit
import sys

import jax

atexit.register(print, "second")
atexit.register(print, "first")
jax.distributed.initialize()
if jax.process_index() == 1:
    sys.exit("some text")
