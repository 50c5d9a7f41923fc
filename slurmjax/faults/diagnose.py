"""Finds the first cause of a job's failure in its logs, and sets the follow-on errors aside."""

import io
import re
import sys
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from gzip import BadGzipFile
from pathlib import Path
from typing import cast

from slurmjax import runs
from slurmjax.errors import SlurmjaxError
from slurmjax.faults.catalogue import FAULTS, Role
from slurmjax.faults.logs import ENDINGS, Evidence, Hit, role_of_error

LONGEST_EVIDENCE = 600
# Values of variables, except the settings that libraries name in their errors, and passwords in URLs.
SECRET = re.compile(
    r"""(\b(?!NCCL_|XLA_|JAX_|CUDA_)[A-Z][A-Z0-9_]+(?:=|['"]: )|(?i:token|secret|password|key)\w*=|Bearer )"""
    r"""(?:'[^']*'?|"[^"]*"?|\S+)|(environ\().*|(://)[^/\s]*(?=@)"""
)


@dataclass(frozen=True)
class Finding:
    id: str
    rank: int | None
    node: str | None
    evidence: str
    message: str
    fix: str


@dataclass(frozen=True)
class Diagnosis:
    cause: Finding | None
    consequences: list[Finding]
    # Worth knowing, though they did not end the job.
    asides: list[Finding]
    state: str | None


def diagnose(paths: Iterable[Path]) -> Diagnosis:
    """Reads log files, run folders, other folders of logs, and `-` for standard input, as one job's."""
    job, paths = Evidence(), list(paths)
    summaries = {path: run for path in paths if path.is_dir() and (run := runs.read(path))}
    for run in summaries.values():
        _read_run(run, job)
    for path in paths:
        for log in _logs(path, path in summaries) if path.is_dir() else [path]:
            _read(log, job)
    # A fault that only points at the logs yields to what they show.
    job.hits.sort(key=lambda hit: hit.role == Role.SYMPTOM and hit.line == 0)

    hits = [hit for hit in (_in_context(hit, job) for hit in job.hits) if hit]
    cause = None if job.state in ("completed", "requeued") else _first_cause(hits, job)
    # What slurmjax found out on the node, and gave a fix for, needs no second guess.
    while cause and not cause.fix and (deeper := [hit for hit in hits if _explains(hit, cause)]):
        cause = min(deeper, key=lambda hit: hit.role)

    others: dict[str, Hit] = {}
    for hit in hits:
        if hit.role <= Role.CLUE and (not cause or hit.id != cause.id):
            others.setdefault(hit.id, hit)
    return Diagnosis(
        _finding(cause, job) if cause else None,
        [_finding(hit, job) for hit in others.values() if cause and hit.role <= Role.ECHO],
        [_finding(hit, job) for hit in others.values() if _is_aside(hit)],
        job.state,
    )


def _explains(hit: Hit, other: Hit) -> bool:
    return hit.id in FAULTS and other.id in FAULTS[hit.id].explains


def _is_aside(hit: Hit) -> bool:
    return hit.role == Role.HANDICAP or (
        hit.role == Role.CLUE and bool(hit.fix or hit.id == "user-site-leak")
    )


def _logs(folder: Path, has_summary: bool) -> list[Path]:
    folder = runs.last_attempt(folder)
    logs = runs.numbered(
        path for path in folder.iterdir() if re.search(r"\.(log|out|err)(\.gz)?$", path.name)
    )
    if not logs and not has_summary:
        raise SlurmjaxError(
            f"{folder} holds no .log, .out or .err file. Name a run folder or the logs themselves."
        )
    # job.log quotes the failed rank's last lines; the rank's own log comes first, as it has them all.
    return sorted(logs, key=lambda path: path.name == "job.log")


def _read_run(run: runs.Run, job: Evidence) -> None:
    job.state, job.failed_rank = run.state, run.failed_rank
    # Ranks that could not start, or could not write, have only said so.
    is_unrecorded = run.state == "failed" and (not run.fault or run.fault.id == "launch-failed")
    job.has_records = run.keeps_records and not is_unrecorded
    job.nodes.update(run.nodes)
    summary = str(run.folder / "summary.json")
    reason = run.reason or f"the job's state is {run.state}"
    fault = run.early_fault() if run.state == "running" else run.fault
    if run.state in ENDINGS:
        job.hits.append(Hit(ENDINGS[run.state], Role.ENDING, summary, 0, reason))
    elif fault:
        job.failed_rank = fault.rank
        job.hits.append(_recorded(fault, summary))
    elif run.state == "failed":
        id = "user-exception" if "exited with status" in reason else "unknown"
        job.hits.append(Hit(id, Role.EXIT, summary, 0, reason, run.failed_rank))
    job.hits += [replace(_recorded(warning, summary), role=Role.CLUE) for warning in run.warnings()]


def _recorded(fault: runs.Fault, file: str) -> Hit:
    hit = Hit("unknown", Role.EXIT, file, 0, fault.message, fault.rank, fault.node)
    if fault.id:
        return replace(hit, id=fault.id, role=role_of_error(fault.id), message=fault.message, fix=fault.fix)
    if fault.kind in ("vanished", "stopped", "unreachable", "lost"):
        return replace(hit, id="rank-lost", role=Role.SYMPTOM)
    return replace(hit, id="user-exception") if fault.kind == "exited" else hit


def _read(path: Path, job: Evidence) -> None:
    if str(path) == "-":
        job.read(io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer)), "-")
        return
    rank = re.fullmatch(r"rank[-_]?(\d+)\..*", path.name)
    try:
        with path.open("rb") as file:
            job.read(file, str(path), int(rank[1]) if rank else None)
    except (BadGzipFile, EOFError, zlib.error) as error:
        raise SlurmjaxError(
            f"{path} is a damaged gzip file ({error}). Unpack what is left with zcat."
        ) from None


def _in_context(hit: Hit, job: Evidence) -> Hit | None:
    """The few lines whose meaning depends on the rest of the log."""
    if hit.id == "ib-libs-missing-socket-fallback" and hit.role == Role.HANDICAP and not job.crosses_nodes:
        return None
    if hit.id == "missing-srun" and hit.role == Role.SYMPTOM and (job.nodes or hit.rank is not None):
        # srun did run, so its variables were lost on the way.
        return replace(hit, id="cleanenv-drops-slurm-vars")
    if hit.id == "missing-srun" and job.absent_tasks != set(range(1, len(job.absent_tasks) + 1)):
        # Rank 0 was not the only one to come.
        return replace(hit, id="init-timeout-slow-start", role=Role.SYMPTOM)
    return hit


def _first_cause(hits: list[Hit], job: Evidence) -> Hit | None:
    if ending := next((hit for hit in hits if hit.id == ENDINGS.get(job.state or "")), None):
        return ending
    victims = {hit.rank for hit in hits if hit.role in (Role.SYMPTOM, Role.ECHO)}
    suspects = hits
    if job.failed_rank is not None and job.failed_rank not in victims:
        suspects = [hit for hit in hits if hit.rank in (job.failed_rank, None)]
    # Slurm ends the other tasks with TERM and KILL, and JAX with abort().
    exits = [hit for hit in suspects if hit.role == Role.EXIT]
    deaths = [
        hit for hit in exits if hit.rank not in victims and not re.search("Aborted|Terminated", hit.evidence)
    ]

    def follows_a_death(hit: Hit) -> bool:
        passive = hit.role == Role.ENDING or (hit.role == Role.SYMPTOM and hit.rank is not None)
        return passive and any(death.file == hit.file and death.line < hit.line for death in deaths)

    # Lines are in order within a file. Between files only their kind can tell.
    firsts: dict[str, Hit] = {}
    for hit in suspects:
        if hit.role <= Role.ENDING and not follows_a_death(hit):
            firsts.setdefault(hit.file, hit)
    if cause := min(firsts.values(), key=lambda hit: hit.role, default=None):
        proofs = (hit for hit in suspects if hit.role == Role.PROOF)
        return next(proofs, cause) if cause.role == Role.SYMPTOM else cause
    return _unexplained(suspects, exits, deaths)


def _unexplained(hits: list[Hit], exits: list[Hit], deaths: list[Hit]) -> Hit | None:
    """No rule knows a cause: the first error, else the first task to die, else whatever there is."""
    echoes = [hit for hit in hits if hit.role == Role.ECHO]
    echo_at = {hit.file: hit.line for hit in reversed(echoes)}
    early = [hit for hit in hits if hit.line < echo_at.get(hit.file, sys.maxsize)]
    error = next((hit for hit in early if hit.role == Role.ERROR), None)
    if exits and not echoes:
        error = error or next((hit for hit in early if hit.role == Role.COMPLAINT), None)
    # Where a log is unlabelled, the rank that wrote an echo may well be the one whose exit it shows.
    death = next(
        (hit for hit in deaths if "exit code" not in hit.evidence or all(e.rank is not None for e in echoes)),
        None,
    )
    if death and death.id == "user-exception":
        return replace(error or death, id="user-exception", rank=death.rank)
    if death and not error and "Exited with exit code" in death.evidence:
        return replace(death, id="user-exception")
    handicaps = [hit for hit in hits if hit.role == Role.HANDICAP]
    return error or death or next(iter(echoes + exits + handicaps), None)


def _finding(hit: Hit, job: Evidence) -> Finding:
    fault = FAULTS.get(hit.id, FAULTS["unknown"])
    message = _printable(hit.message) if hit.message else fault.cause
    if fault.alternatives and hit.role in (Role.SYMPTOM, Role.CLUE) and not hit.message:
        message += f" Other possible causes: {', '.join(fault.alternatives)}."
    rank = job.failed_rank if hit.rank is None and hit.fix and hit.role == Role.PROOF else hit.rank
    if rank is None and hit.role == Role.EXCEPTION:
        failed = [other for other in job.hits if other.role == Role.EXIT and "exit code" in other.evidence]
        if len(failed) == 1 and " task " in failed[0].evidence:
            rank = failed[0].rank
    node = hit.node or (None if rank is None else job.nodes.get(rank))
    fix = hit.fix if hit.fix and hit.fix.isprintable() else fault.fix
    return Finding(hit.id, rank, node and _printable(node), _printable(hit.evidence), message, fix)


def _printable(text: str) -> str:
    text = SECRET.sub(lambda secret: f"{secret[secret.lastindex or 0]}***", text)
    text = "".join(character if character.isprintable() else " " for character in text)
    half = LONGEST_EVIDENCE // 2
    return text if len(text) <= LONGEST_EVIDENCE else f"{text[:half]} ... {text[-half:]}"
