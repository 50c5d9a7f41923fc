"""Groups the stacks of a hung job's ranks, and finds the odd rank."""

from __future__ import annotations

import re
from enum import IntEnum
from typing import NamedTuple

from .records import Record
from .spec import Topology

FRAME = re.compile(r"  File (?!.*(entrypoint/(?!check)|runpy)).*")
FINISHED = "  (has finished, and waits)"
NO_STACK = "  (no Python stack)"
FRAMES_AT_EACH_END, GROUPS_SHOWN = 8, 8


class Whereabouts(IntEnum):
    """Of two groups of one size, the first of these is the likelier to hold the other up."""

    OWN_CODE = 0
    FINISHED = 1
    JAX = 2


class Group(NamedTuple):
    ranks: list[int]
    stack: str

    @property
    def oddness(self) -> tuple[int, Whereabouts]:
        if self.stack == FINISHED:
            return len(self.ranks), Whereabouts.FINISHED
        return len(self.ranks), Whereabouts.JAX if "/jax/" in self.stack else Whereabouts.OWN_CODE


def group(records: list[Record], dumps: dict[int, str]) -> list[Group]:
    """Ranks with equal stacks, the odd ones first."""
    ranks: dict[str, list[int]] = {}
    for record in records:
        ranks.setdefault(stack_of(record, dumps[record.rank]), []).append(record.rank)
    return sorted((Group(same, stack) for stack, same in ranks.items()), key=lambda found: found.oddness)


def stack_of(record: Record, dump: str) -> str:
    frames = [line for line in dump.split("\n") if FRAME.match(line)]
    if len(frames) > 2 * FRAMES_AT_EACH_END + 1:
        # A collective lies deep in libraries; what called it is at the other end.
        frames = [*frames[:FRAMES_AT_EACH_END], "  ...", *frames[-FRAMES_AT_EACH_END:]]
    return "\n".join(frames) or (FINISHED if record.is_leaving else NO_STACK)


def odd_rank(groups: list[Group]) -> int | None:
    """The rank that stands alone, unless another does so just as much."""
    first, *others = groups
    if len(first.ranks) > 1 or (others and others[0].oddness == first.oddness):
        return None
    return first.ranks[0]


def report(groups: list[Group], topology: Topology) -> str:
    return "\n".join(
        f"{len(ranks)} rank(s), most recent call first: {topology.named(ranks)}\n{stack}"
        for ranks, stack in groups[:GROUPS_SHOWN]
    )
