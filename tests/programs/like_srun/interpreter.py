"""What a program can see of its own start."""

import os
import signal
import sys
import threading

print("main is this file", vars(sys.modules["__main__"]) is globals())
print("path", sys.path[0] == os.getcwd(), "loader", type(__loader__).__name__)
print("frames below", sys._getframe().f_back)
print("threads", threading.active_count())
print("hooks", sys.excepthook is sys.__excepthook__, sys.gettrace(), sys.getprofile())
print("handlers", [each.name for each in signal.Signals if callable(signal.getsignal(each))])
print("alarm", signal.alarm(0), "wakeup", signal.set_wakeup_fd(-1))
print("imported", [name for name in ("jax", "numpy") if name in sys.modules])
