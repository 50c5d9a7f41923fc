"""`slurmjax diagnose`: the first cause in anyone's log."""

import json
import re
import sys
from dataclasses import asdict
from pathlib import Path

import click

from slurmjax import runs, slurm
from slurmjax.cli import say
from slurmjax.config import load
from slurmjax.errors import SlurmjaxError
from slurmjax.faults import diagnose as faults


@click.command(short_help="Find the first cause of a failure in a job's logs.")
@click.argument("targets", nargs=-1, required=True, metavar="JOB_ID | FOLDER | LOG...")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", help="Default: text.")
def diagnose(targets: tuple[str, ...], form: str) -> None:
    """Find the first cause of a failure in a job's logs, whether slurmjax wrote the job or not.

    All arguments are read as one job's; - is standard input. Exits with 1 if something failed.

    \b
    Example:
      slurmjax diagnose 4711
      slurmjax diagnose host1.log host2.log
    """
    paths = [path for target in targets for path in _paths(target)]
    found = faults.diagnose(paths)
    if all(path.is_file() and not path.stat().st_size for path in paths):
        say("warning: the log is empty. `sacct -j JOB` shows whether the job started, and how it ended.")
    if form == "json":
        fields = asdict(found)
        click.echo(json.dumps({key: fields[key] for key in ("cause", "consequences")}, indent=2))
    else:
        _show(found)
    sys.exit(1 if found.cause else 0)


def report(paths: list[Path]) -> None:
    """Prints the diagnosis of one job's logs or run folder."""
    _show(faults.diagnose(paths))


def _paths(target: str) -> list[Path]:
    if target == "-" or Path(target).exists():
        return [Path(target)]
    if not re.fullmatch(r"\d+(_\d+)?", target):
        raise SlurmjaxError(f"{target}: no such file or folder. Give a job id, a run folder or log files.")

    job = slurm.show_job(target) or {}
    folder = runs.parent(load()) / target
    folders = [Path(job.get("WorkDir", "."), folder), folder]
    logs = [Path(job[key]) for key in ("StdOut", "StdErr") if job.get(key)] or [Path(f"slurm-{target}.out")]
    # Slurm's log is read too: what srun and slurmstepd say is only there.
    found = [path for path in folders if path.is_dir()][:1] + [
        path for path in dict.fromkeys(logs) if path.is_file()
    ]
    if not found:
        tried = ", ".join(dict.fromkeys(map(str, folders + logs)))
        raise SlurmjaxError(
            f"found no log of job {target} (tried {tried}). Give the path of its log instead."
        )
    return found


def _show(found: faults.Diagnosis) -> None:
    if found.cause:
        click.echo(f"{click.style('Cause:', fg='red', bold=True)} {_title(found.cause)}")
        click.echo(f"  {found.cause.message}")
        if found.cause.message not in found.cause.evidence:
            click.echo(f"  > {found.cause.evidence}")
        click.echo(f"{click.style('Fix:', bold=True)} {found.cause.fix}")
    else:
        click.echo(f"No failure found{f'; the job is {found.state}' if found.state else ''}.")
    if found.consequences:
        click.echo("\nConsequences, which need no fix of their own:")
        for finding in found.consequences:
            click.echo(f"  {_title(finding)}\n    > {finding.evidence}")
    if found.asides:
        click.echo("\nAlso worth mending:")
        for finding in found.asides:
            click.echo(f"  {_title(finding)}\n    {finding.message}\n    Fix: {finding.fix}")


def _title(finding: faults.Finding) -> str:
    rank = "" if finding.rank is None else f" in rank {finding.rank}"
    return f"{finding.id}{rank}{f' on {finding.node}' if finding.node else ''}"
