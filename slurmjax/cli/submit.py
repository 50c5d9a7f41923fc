import sys
from pathlib import Path

import click

from slurmjax import runs
from slurmjax.cli import say
from slurmjax.cli.options import JobCommand, job_options, note_host
from slurmjax.config import Job
from slurmjax.errors import SlurmjaxError
from slurmjax.slurm.follow import Element
from slurmjax.slurm.follow import follow as follow_job
from slurmjax.submission import queue


@click.command(cls=JobCommand)
@job_options
@click.option("--follow", is_flag=True, help="Stream the log until the job ends, and return its status.")
@click.option("--test-only", is_flag=True, help="Ask Slurm whether and when it would run; queue nothing.")
def submit(job: Job, follow: bool, test_only: bool) -> None:
    """Check a job, queue it, and print its id.

    \b
    Example:
      slurmjax submit job.yaml --follow -- python train.py
    """
    if follow and test_only:
        raise SlurmjaxError("--test-only queues nothing to follow. Give one of them.")
    answer = queue(job, lambda message: say(f"warning: {message}"), test_only)
    note_host(job)
    click.echo(answer)
    if follow:
        sys.exit(follow_to_end(job, answer))


def follow_to_end(job: Job, job_id: str) -> int:
    def folder_of(element: Element) -> Path:
        return (
            element.work_dir / runs.parent(job) / (f"{job_id}_{element.label}" if element.label else job_id)
        )

    try:
        elements = follow_job(
            job_id, sys.stdout.buffer, say, lambda element: runs.state_of(folder_of(element))
        )
    except KeyboardInterrupt:
        say(f"job {job_id} goes on. To end it: scancel {job_id}")
        return 130
    statuses = [conclude(element, folder_of(element)) for element in elements]
    if len(statuses) > 1:
        say(f"{statuses.count(0)} of {len(statuses)} elements completed")
    return next(filter(None, statuses), 0)


def conclude(element: Element, folder: Path) -> int:
    # Slurm forgets a job minutes after its end, as when this machine slept; the run folder still tells.
    state = runs.state_of(folder)
    status = int(state != "completed") if element.status is None else element.status
    if status:
        from slurmjax.cli.diagnose import report

        # Slurm's own lines, such as an out-of-memory kill, are only in its log.
        logs = [path for path in element.logs if path.is_file()]
        if state:
            report([folder, *logs])
        elif logs:
            report(logs)
        elif element.state == "failed":
            say("it left no log: check that the nodes can write to the folder of `output`")
    return status
