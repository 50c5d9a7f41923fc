"""Asks the test for each signal in turn, and says which have come."""

import signal
import sys
import time

names = [word for word in sys.argv[1:] if word != "--jax"]
if "--jax" in sys.argv:
    import jax

    jax.distributed.initialize()
numbers = {name: int(name) if name.isdigit() else signal.Signals[f"SIG{name}"] for name in names}
received = []
for number in numbers.values():
    signal.signal(number, lambda number, _: received.append(number))
for name, number in numbers.items():
    print("send", name, flush=True)
    deadline = time.monotonic() + 30
    while number not in received and time.monotonic() < deadline:
        time.sleep(0.05)
print("received", *(name for got in received for name in names if numbers[name] == got))
