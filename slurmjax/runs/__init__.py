"""The one reader of run folders on the login node, whichever release wrote them."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slurmjax.config import Job, text
from slurmjax.entrypoint import blame, store
from slurmjax.entrypoint.records import Tier
from slurmjax.errors import SlurmjaxError


@dataclass(frozen=True)
class Fault:
    """As in summary.json. One that tells only how a rank ended has neither id nor fix."""

    id: str | None
    message: str
    fix: str | None
    kind: str
    rank: int | None
    node: str | None


@dataclass(frozen=True)
class Run:
    folder: Path
    state: str
    failed_rank: int | None
    reason: str | None
    nodes: dict[int, str]
    fault: Fault | None
    # The first release kept its faults and warnings only as sentences in the logs.
    keeps_records: bool

    def warnings(self) -> Iterator[Fault]:
        for path in sorted(last_attempt(self.folder).glob("state/warnings/*")):
            # A full disk leaves one empty.
            with suppress(OSError, ValueError, LookupError, TypeError):
                yield _fault(json.loads(path.read_bytes()))

    def early_fault(self) -> Fault | None:
        """The ranks' first cause, for a job that has no verdict yet, or lost its first node."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            records = last_attempt(self.folder).glob("state/ranks/[0-9]*")
            accounts = {failure: path for path in records if (failure := store.record_of(path.name).failure)}
            cause = blame.first_cause(accounts)
            if cause and cause.tier != Tier.SUSPECT:
                return _fault(json.loads(accounts[cause].read_bytes().split(b"\n")[1]))
        return None


def parent(job: Job) -> Path:
    """Where a job's run folders are, from the folder that it was submitted in. Setup may move them."""
    known = dict.fromkeys(text.names(f"{job.workdir}/{job.run_dir}"), "") | os.environ
    return Path(text.expand(job.workdir, known), text.expand(job.run_dir, known))


def numbered(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(9), path.name))


def last_attempt(folder: Path) -> Path:
    """The folder itself, if it holds no attempt."""
    return (numbered(folder.glob("attempt-*/")) or [folder])[-1]


def read(folder: Path) -> Run | None:
    """None if the folder holds no summary."""
    path = folder / "summary.json"
    if not path.exists():
        return None
    try:
        summary = json.loads(path.read_bytes())
        return Run(
            folder=folder,
            state=str(summary["state"]),
            failed_rank=_number(summary["failed_rank"]),
            reason=_text(summary["reason"]),
            nodes={int(rank["rank"]): str(rank["node"]) for rank in summary["ranks"] if rank.get("node")},
            fault=_fault(summary["fault"]) if summary.get("fault") else None,
            keeps_records="fault" in summary,
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        raise SlurmjaxError(f"{path} is not a slurmjax summary. Name the log files instead.") from None


def state_of(folder: Path) -> str | None:
    """The state of a job that may not have started, or may be writing its summary now."""
    with suppress(OSError, SlurmjaxError):
        # Listed first: NFS caches "not found".
        if folder.name in os.listdir(folder.parent) and os.listdir(folder) and (run := read(folder)):
            return run.state
    return None


def _fault(facts: dict[str, Any]) -> Fault:
    return Fault(
        id=_text(facts["id"]),
        message=str(facts["message"]),
        fix=_text(facts["fix"]),
        kind=str(facts["kind"]),
        rank=_number(facts["rank"]),
        node=_text(facts["node"]),
    )


def _number(value: Any) -> int | None:
    return None if value is None else int(value)


def _text(value: Any) -> str | None:
    return None if value is None else str(value)
