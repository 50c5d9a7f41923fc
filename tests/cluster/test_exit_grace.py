"""After a failure every rank gets to close its files, for at most `exit_grace`."""

import gzip
import zipfile

import pytest

FILES = """
import atexit, gzip, os, sys, time, zipfile
rank, (odd, peers) = os.environ["SLURMJAX_PROCESS_ID"], sys.argv[1:]
atexit.register(lambda: (time.sleep(0.5 * int(rank)), open(f"hook-{rank}", "w")))
import jax
from jax.experimental.multihost_utils import sync_global_devices
jax.distributed.initialize()
packed = gzip.open(f"{rank}.gz", "wt")
packed.write("buffered")
archive = zipfile.ZipFile(f"{rank}.zip", "w")
archive.writestr("name", "text")
sync_global_devices("start")
if rank == odd:
    raise ValueError("the real cause")
while peers == "busy":
    packed.write("")
time.sleep(600) if peers == "asleep" else sync_global_devices("step")
"""


@pytest.mark.parametrize("odd, peers", [(0, "collective"), (1, "collective"), (0, "asleep"), (2, "busy")])
def test_every_rank_runs_its_hooks_and_closes_its_files(cluster, odd, peers):
    """JAX aborts every rank as soon as rank 0 is gone, so that one must wait for the slowest."""
    cluster.write("files.py", FILES)
    status, log, summary = cluster.run(f"-N3 -- python files.py {odd} {peers}", image=False)
    assert (status, summary["failed_rank"]) == (1, odd), log
    for rank in range(3):
        assert (cluster.dir / f"hook-{rank}").exists(), log
        assert gzip.decompress((cluster.dir / f"{rank}.gz").read_bytes()) == b"buffered"
        assert zipfile.ZipFile(cluster.dir / f"{rank}.zip").read("name") == b"text"


def test_a_python_that_has_not_joined_gets_to_as_well(cluster):
    program = """
import atexit, os, time
if os.environ["SLURMJAX_PROCESS_ID"] == "1":
    while not os.path.exists("up"):
        time.sleep(0.1)
    exit(3)
atexit.register(print, "exit hook")
kept = open("kept", "w")
kept.write("buffered")
open("up", "w")
time.sleep(600)
"""
    cluster.write("plain.py", program)
    status, log, _ = cluster.run("-N2 -- sh -c 'python plain.py; exit $?'", image=False)
    assert (status, "0: exit hook" in log, (cluster.dir / "kept").read_text()) == (3, True, "buffered"), log


def test_hooks_that_never_end_are_cut_short(cluster):
    program = """
import atexit, time, jax
atexit.register(time.sleep, 600)
kept = open(f"kept-{jax.process_index()}", "w")
kept.write("buffered")
exit(3) if jax.process_index() else time.sleep(600)
"""
    cluster.write("stubborn.py", program)
    status, log, summary = cluster.run("-N2 --set exit_grace=2s -- python stubborn.py", image=False)
    # Both supervisors recorded an end, so Slurm did not have to kill them.
    assert (status, [rank["exit_code"] for rank in summary["ranks"]]) == (3, [137, 3]), log
    assert [path.read_text() for path in cluster.dir.glob("kept-*")] == ["buffered"] * 2


def test_loader_workers_leave_no_shared_memory(cluster):
    program = """
import multiprocessing, os, signal, time, jax
from multiprocessing.shared_memory import SharedMemory
from jax.experimental.multihost_utils import sync_global_devices
def load(ready):
    batch = SharedMemory(create=True, size=1024)
    ready.set()
    time.sleep(600)
jax.distributed.initialize()
fork = multiprocessing.get_context("fork")
ready = fork.Event()
fork.Process(target=load, args=[ready], daemon=True).start()
ready.wait()
print("made", len(os.listdir("/dev/shm")))
sync_global_devices("start")
os.kill(os.getpid(), signal.SIGKILL) if jax.process_index() else time.sleep(600)
"""
    cluster.write("loader.py", program)
    cluster.sh("srun -N2 -w gpu[10-11] sh -c 'rm -f /dev/shm/*'")
    status, log, _ = cluster.run("-N2 --set sbatch.nodelist=gpu[10-11] -- python loader.py", image=False)
    assert (status, log.count(": made 1")) == (137, 2), log
    assert cluster.sh("srun -N2 -w gpu[10-11] ls /dev/shm").stdout == ""


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_healthy_gpu_job_ends_quietly(cluster, nodes):
    program = "import jax; kept = jax.numpy.ones(3); print('finished')"
    log = cluster.run(f'-N{nodes} -- python -c "{program}"', env=cluster.gpus(), image=False).log
    assert [line for line in log.splitlines() if "slurmjax: " not in line and "finished" not in line] == []
    assert log.endswith("slurmjax: job completed\n")
