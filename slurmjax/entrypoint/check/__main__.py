import os
import sys

from ..store import open_store
from . import job, network

store = open_store(os.path.dirname(os.path.realpath(os.environ["_SLURMJAX_ENTRYPOINT"])))
network.listen(store)
try:
    job.main(store)
except Exception:
    # NCCL's own account of a failure belongs in the log that diagnose reads.
    sys.stderr.write(store.read_nccl_log())
    raise
