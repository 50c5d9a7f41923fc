"""Broken jobs end at once with a true verdict, and healthy ones are left alone."""

import hashlib
import shutil

import pytest

SLEEPERS = """-N2 -- python -c 'import jax, time; jax.distributed.initialize(heartbeat_timeout_seconds=8)
print("joined"); time.sleep(600)'"""


@pytest.fixture(autouse=True)
def program(cluster, programs):
    shutil.copy(programs / "fail.py", cluster.dir)


@pytest.mark.parametrize("peers", ["collective", "asleep"])
@pytest.mark.parametrize(
    "how, expected",
    {"raise": 1, "exit": 3, "absl": 1, "SIGSEGV": 139, "SIGKILL": 137, "thread": 1, "finally": 1}.items(),
)
def test_first_failure_ends_the_job(cluster, how, expected, peers):
    status, log, summary = cluster.run(f"-N2 -- python fail.py {how} {peers}")
    assert status == expected, log
    assert (summary["state"], summary["exit_code"], summary["failed_rank"]) == ("failed", expected, 1)
    verdict = log[log.index("slurmjax: job failed") :]
    assert f"rank 1 on {summary['ranks'][1]['node']}" in verdict
    assert ("ValueError: the real cause" if expected == 1 else "failing at") in verdict
    assert verdict.endswith(summary["ranks"][1]["log"] + "\n")
    # The peer's own supervisor lived to record its end: Slurm did not have to wait and kill it.
    assert summary["ranks"][0]["exit_code"] is not None


def test_slow_silent_rank_and_caught_exit_are_no_failure(cluster):
    """JAX's shutdown timeout is cut to 2 s: the benchmark waits out its 300."""
    cluster.write(
        "slow.py",
        """
import atexit, jax, sys, time
atexit.register(lambda: time.sleep(4 * late))
jax.distributed.initialize(shutdown_timeout_seconds=2)
late = jax.process_index()
print("joined")
try:
    sys.exit(5)
except SystemExit:
    time.sleep(8 * late)
""",
    )
    status, log, summary = cluster.run("-N2 --set hang.after=2s -- python slow.py")
    assert (status, summary["state"]) == (0, "completed"), log
    assert "(has finished, and waits)" in log


def test_step_that_never_starts(cluster):
    stuck = "--set 'python=sh -c \"sleep 600\"' --set hang.after=1s --set coordinator.timeout=1s"
    status, log, _ = cluster.run(f"{stuck} -- true", image=False)
    assert status != 0
    assert "job failed: error[launch-failed]" in log


def test_a_gigabyte_of_output(cluster):
    cluster.write(
        "loud.py",
        """
import hashlib, os, re, sys
block = (bytes(range(256)) * 3 + b"\\r 42%|####  |" * 19).ljust(1023, b"x") + b"\\n"
digest = hashlib.sha256()
for number in range(1024):
    data = b"%8d" % number + (block * 1024)[8:]
    digest.update(data)
    sys.stdout.buffer.write(data)
peak = re.search(r"VmHWM:\\s*(\\d+)", open(f"/proc/{os.getppid()}/status").read())[1]
open("facts", "w").write(f"{digest.hexdigest()} {peak}")
""",
    )
    job = cluster.start(
        "--set srun.label=false --set srun.output=stdout --set srun.error=stderr -- python loud.py"
    )
    assert cluster.finish(job).status == 0
    digest, kilobytes = (cluster.dir / "facts").read_text().split()
    for path in cluster.dir / "stdout", cluster.dir / f"slurmjax-runs/{job}/attempt-1/rank-00000.log":
        with path.open("rb") as file:
            assert hashlib.file_digest(file, "sha256").hexdigest() == digest
        path.unlink()
    assert int(kilobytes) < 40_000


def test_scancel(cluster):
    job = cluster.start(f"--set requeue.max=3 {SLEEPERS}")
    cluster.await_log(job, "joined", 2)
    cluster.sh(f"scancel {job}")
    _, log, summary = cluster.finish(job)
    assert (summary["state"], cluster.show(job)["Restarts"]) == ("cancelled", "0")
    assert "slurmjax: job cancelled" in log
    assert not cluster.leftovers()
