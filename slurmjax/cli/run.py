import sys

import click

from slurmjax import local
from slurmjax.cli import say
from slurmjax.cli.options import JobCommand, advised, job_options
from slurmjax.config import Job


@click.command(cls=JobCommand)
@job_options
@click.option(
    "--node-rank", type=click.IntRange(0), metavar="I", help="Run only this node's ranks; the first is 0."
)
@click.option("--coordinator", metavar="HOST:PORT", help="Node 0's address, with --node-rank.")
def run(job: Job, node_rank: int | None, coordinator: str | None) -> None:
    """Run a job here, without Slurm.

    Every rank runs on this machine's GPUs, or on CPU devices if it has none. Returns the job's status.

    \b
    Example:
      slurmjax run --nodes 2 --gpus-per-task 4 -- python train.py
      slurmjax run --nodes 2 --node-rank 1 --coordinator 10.0.0.5:29500 -- python train.py
    """
    sys.exit(local.run(advised(job), node_rank, coordinator, say))
