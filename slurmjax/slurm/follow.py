"""Follows a job to its end, through scontrol, the log and the run folder: accounting may be off."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from slurmjax import slurm

# States in which a job stays, and its exit status where Slurm reports none.
ENDED = {
    "COMPLETED": 0,
    "TIMEOUT": 124,
    "DEADLINE": 124,
    "CANCELLED": 143,
    "PREEMPTED": 143,
    "OUT_OF_MEMORY": 137,
}
ENDED |= {"FAILED": 1, "NODE_FAIL": 1, "BOOT_FAIL": 1}
LONGEST_PAUSE = 60  # between questions to Slurm; some sites allow no more
REASONS = {
    "Priority": "other jobs are ahead of it",
    "Resources": "it is next, and waits for nodes to come free",
    "Dependency": "it waits for another job",
    "DependencyNeverSatisfied": "the job that it depends on failed, so it will never start",
    "BeginTime": "it may not start yet; a requeued job waits about two minutes",
    "PartitionTimeLimit": "its time is over the partition's limit, so it will never start",
    "PartitionNodeLimit": "it asks for more nodes than the partition allows, or has up",
    "PartitionConfig": "it asks for more than the partition has, so it will never start",
    "JobArrayTaskLimit": "as many elements run as the array allows",
}


class Element:
    """A job, or one element of an array."""

    def __init__(self, label: str) -> None:
        self.label, self.state = label, ""
        self.logs: dict[Path, int] = {}  # how much of each has been shown
        self.work_dir = Path()
        self.verdict: str | None = None  # the state in its run folder
        self.status: int | None = None

    def update(self, record: dict[str, str]) -> str | None:
        """Returns news, if there is any."""
        state, reason = record["JobState"], record.get("Reason", "None")
        self.work_dir = Path(record.get("WorkDir", "."))
        if state != "PENDING" or not self.label:
            for name in filter(None, (record.get("StdOut"), record.get("StdErr"))):
                self.logs.setdefault(Path(name), 0)
        if state in ENDED:
            code, number = map(int, record.get("ExitCode", "0:0").split(":"))
            self.status = code or ENDED[state] or number
        news = state.lower()
        if state == "PENDING" and reason != "None":
            news += f" ({reason}): {REASONS[reason]}" if reason in REASONS else f" ({reason})"
        changed, self.state = news != self.state, news
        return news if changed and state != "COMPLETING" else None

    def copy(self, out: BinaryIO, prefix: bytes) -> bool:
        """Shows what is new in the logs. False if nothing is."""
        grew = False
        for path in self.logs:
            for data in self.unread(path):
                grew = True
                out.write(
                    b"".join(prefix + line for line in data.splitlines(keepends=True)) if prefix else data
                )
        out.flush()
        return grew

    def unread(self, path: Path) -> Iterator[bytes]:
        with suppress(OSError):
            # Listed first: NFS caches "not found".
            if self.logs[path] or path.name in os.listdir(path.parent):
                with path.open("rb") as log:
                    log.seek(self.logs[path])
                    while data := log.read(1 << 20) + log.readline(1 << 20):
                        self.logs[path] += len(data)
                        yield data


def follow(
    job_id: str, out: BinaryIO, say: Callable[[str], None], verdict_of: Callable[[Element], str | None]
) -> list[Element]:
    """Returns the job's elements once all have ended."""
    elements: dict[str, Element] = {}
    pause, due, over = 1.0, 0.0, False
    while True:
        active = {index: element for index, element in elements.items() if element.status is None}
        reports = []
        if time.monotonic() >= due:
            try:
                records = slurm.show_jobs(job_id)
            except slurm.NoSlurm as error:
                say(f"{error} Still following.")
            else:
                for record in records:
                    index = record.get("ArrayTaskId", "")
                    # The elements that have not started share a record, whose indices shrink.
                    index = index if index.isdigit() or not index else "*"
                    element = elements.setdefault(index, Element(index))
                    if element.status is None:
                        active[index] = element
                        if news := element.update(record):
                            reports.append(f"Slurm has job {job_id}{'_' * bool(index)}{index} as {news}")
                over = all(record["JobState"] in ENDED for record in records)
            pause = min(pause * 2, LONGEST_PAUSE)
            due = time.monotonic() + pause
        for index, element in active.items():
            grew = element.copy(out, f"[{index}] ".encode() if index else b"")
            if grew and (verdict := verdict_of(element)) != element.verdict:
                # An attempt has begun or ended, so Slurm will soon have news.
                element.verdict = verdict
                pause, due = 1.0, min(due, time.monotonic() + 1)
        for report in reports:
            say(report)
        if over:
            return [
                element for index, element in elements.items() if index != "*" or element.status is not None
            ]
        time.sleep(0.3)
