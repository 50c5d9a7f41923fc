"""Arguments and variables that are too long for Linux to start a program with."""

import re
from collections.abc import Iterator, Mapping

from slurmjax.config import text
from slurmjax.config.job import problem
from slurmjax.plan import Plan

# MAX_ARG_STRLEN is 32 pages, with the closing NUL. Some Arm and POWER nodes have larger pages than 4 KiB.
MOST_BYTES = 32 * 4096 - 1
# ARG_MAX is a quarter of the stack's limit, which is 8 MiB unless the site has raised it.
MOST_IN_ALL = 2 << 20
INSTEAD = "Put the text in a file, and give the program its path."


def encoded_size(value: str) -> int:
    return len(value.encode(errors="replace"))


def size(value: str, known: Mapping[str, int]) -> int:
    """In bytes, once filled in. What only the job can know counts as empty."""
    total = encoded_size(value)
    for match in re.finditer(f"{text.VARIABLE}|{text.PLACEHOLDER}", value):
        name, default, placeholder = match[1] or match[2], match[3], match[4]
        if name:
            filled = known.get(f"${name}") or size(default or "", known)
        elif placeholder is not None:
            filled = known.get(f"%{placeholder}", 0)
        else:
            filled = len(match[0]) - 1  # $$ or %%{
        total += filled - encoded_size(match[0])
    # Variables that are built on each other may double at each step.
    return min(total, 1 << 40)


def too_long(planned: Plan) -> Iterator[str]:
    job = planned.job
    known: dict[str, int] = {}
    sizes: list[tuple[str, str, int]] = []  # the key, what it makes, and how long that is
    for name, values in job.sweep.items():
        known[f"%{name}"] = max(map(encoded_size, values))
        sizes.append((f"sweep.{name}", "a value", len(f"SLURMJAX_{name}=") + known[f"%{name}"]))
    for name, value in planned.environment:
        known[f"${name}"] = size(value, known)
        path = f"env.{name}"
        if name == "XLA_FLAGS" and job.xla_flags:
            path = "xla_flags." + max(job.xla_flags, key=lambda flag: len(job.xla_flags[flag]))
        sizes.append((path, "the variable", len(f"{name}=") + known[f"${name}"]))
    sizes += [("command", f"argument {at}", size(word, known)) for at, word in enumerate(job.command)]

    over = [(path, what, length) for path, what, length in sizes if length > MOST_BYTES]
    for path, what, length in over:
        limit = f"Linux with 4 KiB pages starts no program with one over {MOST_BYTES:,}"
        yield problem(job, path, f"{what} comes to {length:,} bytes, and {limit}. {INSTEAD}")
    total = sum(length + 1 for _, _, length in sizes)
    if not over and total > MOST_IN_ALL:
        limit = f"Linux by default starts no program with over {MOST_IN_ALL:,}"
        message = f"the arguments and variables come to {total:,} bytes, and {limit}. {INSTEAD}"
        yield problem(job, "command", message)
