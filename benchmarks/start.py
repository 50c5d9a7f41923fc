"""What the entrypoint adds to each Python that a wrapper starts."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.pairs import Row, compare

STARTS = 20
LOOP = f"""
begun=$(date +%s%N)
for _ in $(seq {STARTS}); do "$0" -c pass; done
echo $(($(date +%s%N) - begun))
"""


def milliseconds(python: Path, folder: str, *launcher: str | Path) -> float:
    command = [*launcher, "sh", "-c", LOOP, python]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return int(done.stdout.split()[-1]) / STARTS / 1e6


def measure() -> Iterator[Row]:
    launcher = Path(sys.executable).with_name("slurmjax"), "run", "--no-config", "--set=accelerator=cpu", "--"
    with tempfile.TemporaryDirectory() as folder:
        # With no package in it, a Python starts fastest, so the ratio is at its worst.
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", f"{folder}/venv"], check=True)
        plain = partial(milliseconds, Path(folder, "venv/bin/python"), folder)
        result = compare(partial(plain, *launcher), plain, 15, "ms")
    yield "a Python's start behind a wrapper, beside a plain one's", result, "ratio at most 2.5"
