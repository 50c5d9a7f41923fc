"""Every benchmark, as one Markdown table: `python -m benchmarks [NAME...]`."""

import importlib
import sys

print("| Measure | Result | Target |\n|---|---|---|")
for name in sys.argv[1:] or ["render", "start", "ranks", "diagnose", "folder", "jobs"]:
    for row in importlib.import_module(f"benchmarks.{name}").measure():
        print(f"| {' | '.join(row)} |", flush=True)
