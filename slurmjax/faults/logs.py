"""Reads logs and notes what their lines show. `diagnose` weighs it."""

import io
import re
from dataclasses import dataclass, field, replace

from slurmjax.faults.catalogue import FAULTS, HARMLESS, Role
from slurmjax.faults.sieve import Sieve

# A job that writes this many ordinary lines after an exception or a preemption has outlived it.
OUTLIVED = 1000
MOST_RANKS = 20_000
ENDINGS = {"timeout": "time-limit", "preempted": "preempted", "cancelled": "cancelled"}

RULES = sorted(
    (
        (role, fault.id, line)
        for fault in FAULTS.values()
        for role, lines in fault.log.items()
        for line in lines
    ),
    key=lambda rule: rule[0],
)

# The time that log collectors put first, then the rank from srun --label or mpirun --tag-output.
PREFIX = re.compile(
    r"(?:\[?\d{4}-\d\d-\d\d[T ][\d:.]+Z?\]? )*"
    r"(?: {0,5}(\d{1,6}):(?: |$)|\[(?:rank|\d+,)(\d{1,6})\](?:<std...>)?: ?)?"
)
ENVIRONMENT = re.compile(r"\++ |(?:declare -x |export )?[A-Za-z_][\w%]*=")
OWN = re.compile(
    r"slurmjax: (?:job \w+: )?(error|warning|note)\[([\w-]+)\](?: on (\S+?))?: (.*?)(?: Fix: (.*))?$"
)
VERDICT = re.compile(r"slurmjax: job failed: rank (\d{1,6}) on (\S+) (exited)?")
BANNER = re.compile(r"slurmjax: job \S+(?: \(.*\))?: \d+ node")
STATE = re.compile(r"slurmjax: job (completed|failed|timeout|cancelled|preempted|requeued)\b")
QUOTED = "slurmjax:   | "
TASK_EXIT = re.compile(r"srun: error: (\S+): tasks? (\d{1,6})(?:-(\d{1,6}))?[\d,-]*: ")
NCCL = re.compile(r"([\w.-]{1,64}):\d+:\d+ \[\d+\] .*?NCCL ")
STEPD = re.compile(r"slurmstepd-([\w.-]+): (?!.*\*\*\*)")
CROSSES_NODES = re.compile(r"via NET/|nNodes (?!1\b)")
ABSENT_TASK = re.compile(r"/job:jax_worker/replica:0/task:(\d{1,6})$")
FRAME = re.compile(r'\s+File "([^"]+)", line (\d+)')
RAISED = re.compile(r"(?:\w+\.)*\w*(?:Error|Exception)(?<!^Error): |KeyboardInterrupt$")
RAISED_IN_TRACEBACK = re.compile(r"(?:[\w<>]+\.)*_?[A-Z]\w*?[a-z]\w*(?:: |$)|(?:\w+\.)+\w+: ")
ERROR = re.compile(
    r"\b(?:ERROR|FATAL|CRITICAL)\b(?! ?=)"
    r"|(?:^|: )(?:[Ee]rror|[Ff]atal)(?: [Ee]rror)?: (?![\d.]+(?:\s|$|e|,|%))"
    r"|^F\d{4} |^F |Fatal Python error|Segmentation fault|Bus error|core dumped|Check failed|terminate called"
    r"|line \d+: +\d+ (?:Killed|Aborted)|^Killed$"
)
COMPLAINT = re.compile(
    r"^E\d{4} |^E |NCCL WARN|No such file or directory|Permission denied|: command not found"
)
STEP_ENDED = re.compile(r"\*\*\* STEP \S+ ON \S+ CANCELLED")

# A line is read only if it holds one of these, or the longest fixed part of a rule.
ANCHORS = (
    "Traceback (most recent call last)|rror: |Exception: |KeyboardInterrupt|Exception ignored |"
    "--- Logging error|During handling of the above|The above exception was|"
    "ERROR|FATAL|CRITICAL|fatal: |Fatal: |.cc:|"
    "Segmentation fault|Bus error|(core dumped)|Check failed|terminate called|Killed| Aborted|"
    "No such file or directory|Permission denied|: command not found|slurmjax: |/job:jax_worker/|"
    "NCCL WARN|NCCL INFO comm |NCCL INFO Channel "
)
SIEVE = Sieve([*ANCHORS.split("|"), *(line.anchor for _, _, line in RULES)])


def role_of_error(id: str) -> Role:
    """Of one of slurmjax's own errors. launch-failed only points at the lines above it."""
    return Role.SYMPTOM if id == "launch-failed" else Role.PROOF


@dataclass(frozen=True)
class Hit:
    """One telling line."""

    id: str
    role: Role
    file: str
    line: int
    evidence: str
    rank: int | None = None
    node: str | None = None
    message: str | None = None
    fix: str | None = None


@dataclass
class Traceback:
    line: int
    frames: list[tuple[str, str]] = field(default_factory=list)

    def mixes_user_site(self) -> bool:
        installed = [path for path, _ in self.frames if "-packages/" in path]
        return any("/.local/lib/python" in path for path in installed) and any(
            path.startswith(("/usr/", "/opt/")) for path in installed
        )

    def place(self) -> str | None:
        own = [
            frame
            for frame in self.frames
            if not re.search(r"/lib/python|^<frozen|slurmjax[_/]entrypoint", frame[0])
        ]
        return "{}, line {}".format(*own[-1]) if own else None


@dataclass
class Evidence:
    """What all the logs of one job show."""

    hits: list[Hit] = field(default_factory=list)
    nodes: dict[int, str] = field(default_factory=dict)
    nccl_nodes: set[str] = field(default_factory=set)
    crosses_nodes: bool = False
    absent_tasks: set[int] = field(default_factory=set)
    # Only slurmjax's own jobs record these.
    state: str | None = None
    failed_rank: int | None = None
    # A run folder has given slurmjax's own findings as data, so its sentences are not read.
    has_records: bool = False

    def read(self, file: io.BufferedReader, name: str, rank: int | None = None) -> None:
        reader = _Reader(self, name, rank)
        for number, text in SIEVE.lines(file, lambda: bool(reader.tracebacks)):
            reader.read(number, text)
        self.hits += reader.hits.values()


class _Reader:
    """Reads one file, in which the lines of several ranks may be mixed."""

    def __init__(self, job: Evidence, name: str, rank: int | None) -> None:
        self.job = job
        self.blank = Hit("unknown", Role.ERROR, name, 0, "", rank)
        self.hits: dict[tuple[str, Role, int | None], Hit] = {}
        self.tracebacks: dict[int | None, Traceback] = {}
        self.raised: dict[int | None, Hit] = {}
        self.excused: set[int | None] = set()
        self.last_trouble = 0
        self.saw_verdict = False

    def read(self, number: int, text: str) -> None:
        rank = self.blank.rank
        if text.startswith(QUOTED):
            text, rank = text.removeprefix(QUOTED), self.job.failed_rank
        elif prefix := PREFIX.match(text):
            text = text[prefix.end() :]
            if rank is None and prefix.lastindex:
                rank = int(prefix[prefix.lastindex])
        text = text.rstrip()
        if self.tracebacks and number - next(iter(self.tracebacks.values())).line > OUTLIVED:
            del self.tracebacks[next(iter(self.tracebacks))]
        if ENVIRONMENT.match(text) or self.follow_traceback(number, text, rank):
            return
        traceback = (
            self.tracebacks.pop(rank) if rank in self.tracebacks and RAISED_IN_TRACEBACK.match(text) else None
        )
        if traceback and rank in self.excused:
            self.excused.remove(rank)
            return
        if not (traceback and text.startswith("RuntimeError")) and any(p.found_in(text) for p in HARMLESS):
            return

        hit = replace(self.blank, line=number, evidence=text.strip(), rank=rank)
        if BANNER.match(text):
            self.start_attempt()
        if self.job.has_records and text.startswith("slurmjax: "):
            return
        self.follow_verdict(hit)
        if own := OWN.search(text):
            role = role_of_error(own[2]) if own[1] == "error" else Role.CLUE
            self.add(replace(hit, id=own[2], role=role, node=own[3], message=own[4], fix=own[5]))
            return
        hit = self.locate(hit)
        rule = next((rule for rule in RULES if rule[2].found_in(text)), None)
        if rule and rule[0] > Role.ECHO:
            self.add(replace(hit, role=rule[0], id=rule[1]))
        if rule and rule[0] <= Role.ECHO:
            hit = replace(hit, role=rule[0], id=rule[1])
        elif traceback or RAISED.match(text):
            place = traceback and traceback.place()
            message = f"The program raised an exception in {place}." if place else None
            hit = replace(hit, id="user-exception", role=Role.EXCEPTION, message=message)
        elif rule or STEP_ENDED.search(text):
            return
        elif hit.role != Role.EXIT and not ERROR.search(text):
            if not COMPLAINT.search(text):
                return
            hit = replace(hit, role=Role.COMPLAINT)

        if traceback:
            self.raised[rank] = hit
            if traceback.mixes_user_site():
                broken_import = hit.role == Role.EXCEPTION and re.match("Import|Module|Attribute", text)
                role = Role.PROOF if broken_import else Role.CLUE
                self.add(replace(hit, id="user-site-leak", role=role, message=None))
        self.add(hit)

    def follow_traceback(self, number: int, text: str, rank: int | None) -> bool:
        """Takes the lines that frame a Python exception, and leaves the exception's own."""
        if "Traceback (most recent call last)" in text:
            self.tracebacks.pop(rank, None)
            self.tracebacks[rank] = Traceback(number)
        elif text.startswith(("Exception ignored ", "--- Logging error")):
            self.excused.add(rank)
        elif text.startswith(("During handling of the above", "The above exception was")):
            # Of a chain, a link that a rule knows counts, and otherwise the last.
            inner = self.raised.pop(rank, None)
            if inner and inner.role != Role.EXCEPTION:
                if inner.role == Role.ECHO:
                    self.excused.add(rank)
            elif inner:
                self.hits = {key: hit for key, hit in self.hits.items() if hit is not inner}
        elif rank in self.tracebacks and text.startswith("  "):
            if frame := FRAME.match(text):
                self.tracebacks[rank].frames.append((frame[1], frame[2]))
                return False
        else:
            return False
        return True

    def start_attempt(self) -> None:
        """A requeued job appends to its log, and only the last attempt counts."""
        self.hits.clear()
        if self.saw_verdict:
            self.job.state, self.job.failed_rank = "running", None

    def follow_verdict(self, hit: Hit) -> None:
        if state := STATE.match(hit.evidence):
            self.job.state, self.saw_verdict = state[1], True
            if state[1] in ENDINGS:
                self.add(replace(hit, id=ENDINGS[state[1]], role=Role.ENDING))
            elif state[1] == "failed" and not VERDICT.match(hit.evidence):
                self.add(replace(hit, role=Role.EXIT))

    def locate(self, hit: Hit) -> Hit:
        """Learns where ranks ran and how they ended."""
        job, text = self.job, hit.evidence
        if verdict := VERDICT.search(text):
            job.failed_rank = int(verdict[1])
            job.nodes[job.failed_rank] = verdict[2]
            id = "user-exception" if verdict[3] else "unknown"
            return replace(hit, id=id, role=Role.EXIT, rank=job.failed_rank)
        if task := TASK_EXIT.search(text):
            first = int(task[2])
            job.nodes.update(dict.fromkeys(range(first, min(int(task[3] or 0), first + 255) + 1), task[1]))
            job.nodes[first] = task[1]
            return replace(hit, role=Role.EXIT, rank=first)
        if absent := ABSENT_TASK.match(text):
            job.absent_tasks.add(int(absent[1]))
        elif source := NCCL.match(text) or STEPD.match(text):
            if source.re is NCCL and not job.crosses_nodes:
                job.nccl_nodes.add(source[1])
                job.crosses_nodes = len(job.nccl_nodes) > 1 or bool(CROSSES_NODES.search(text))
            if hit.rank is not None:
                job.nodes.setdefault(hit.rank, source[1])
            return replace(hit, node=source[1])
        return hit

    def add(self, hit: Hit) -> None:
        if hit.role == Role.RETRACTION:
            self.hits.pop((hit.id, Role.HANDICAP, hit.rank), None)
            return
        if hit.role <= Role.ENDING and hit.line - self.last_trouble > OUTLIVED:
            lasting = (Role.PROOF, Role.SYMPTOM, Role.HANDICAP, Role.CLUE)
            self.hits = {key: old for key, old in self.hits.items() if old.role in lasting}
        if hit.role <= Role.ECHO or hit.role == Role.EXIT:
            self.last_trouble = hit.line
        self.hits.setdefault((hit.id, hit.role, hit.rank if len(self.hits) < MOST_RANKS else None), hit)
