"""The allocation that this shell stands in, as after `salloc`."""

import os
import re
import socket
from typing import NamedTuple

from slurmjax.errors import SlurmjaxError
from slurmjax.slurm import ask


class Allocation(NamedTuple):
    job_id: str
    hosts: list[str]
    # On each node. Where the nodes differ, the least.
    cpus: int
    gpus: int
    tasks: int | None  # if salloc was given a count


def current() -> Allocation | None:
    """None if there is no node but this machine. Raises, with the reason, if the others are not for use."""
    job_id = os.environ.get("SLURM_JOB_ID")
    if not job_id:
        return None
    here = {socket.gethostname(), socket.gethostname().partition(".")[0], os.environ.get("SLURMD_NODENAME")}
    if os.environ.get("SLURM_JOB_NODELIST", "") in here:
        return None
    if os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1":
        raise SlurmjaxError("this is one of a step's several tasks")
    shown = ask("scontrol", "--details", "show", "job", job_id)
    if field("BatchFlag", shown) != "0":
        raise SlurmjaxError("it is a batch job's; for that, use `slurmjax submit`")
    if field("HetJobId", shown):
        raise SlurmjaxError("it is heterogeneous")
    shares = re.findall(r"(?m)^ +Nodes=\S+ CPU_IDs=(\S+) .*?GRES=(\S*)", shown)
    if field("JobState", shown) != "RUNNING" or not shares:
        raise SlurmjaxError("it is not running")
    hosts = ask("scontrol", "show", "hostnames", field("NodeList", shown)).split()
    cpus = min(count_cpus(ids) for ids, _ in shares)
    gpus = min(count_gpus(gres) for _, gres in shares)
    return Allocation(job_id, hosts, cpus, gpus, tasks_per_node(shown, len(hosts)))


def field(name: str, shown: str) -> str:
    found = re.search(rf"(?<!\S){name}=(\S*)", shown)
    return found[1] if found else ""


def count_cpus(ids: str) -> int:
    """Of a list such as 0-3,8."""
    return sum(int(last or first) - int(first) + 1 for first, last in re.findall(r"(\d+)(?:-(\d+))?", ids))


def count_gpus(gres: str) -> int:
    """Of a list such as gpu:a100:2(IDX:0-1),nvme:1."""
    return sum(map(int, re.findall(r"(?:^|,)gpu(?::[^:,]+)?(?::|\(CNT:)(\d+)(?=[(),]|\Z)", gres)))


def tasks_per_node(shown: str, nodes: int) -> int | None:
    if each := int(re.sub(r"\D.*", "", field("NtasksPerN:B:S:C", shown)) or 0):
        return each
    # Slurm shows one task a node where none were asked for, and only salloc's own variable tells these apart.
    total = int(re.sub(r"\D.*", "", field("NumTasks", shown)) or 0)
    was_asked = total > nodes or ("SLURM_NTASKS" in os.environ and "SLURM_STEP_ID" not in os.environ)
    return total // nodes if was_asked and total and total % nodes == 0 else None
