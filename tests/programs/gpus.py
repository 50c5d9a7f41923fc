"""Puts an array on each of this process's GPUs, sums over all of the job's, and writes down what JAX saw."""

import json
import os

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.distributed.initialize()
for device in jax.local_devices():
    assert np.asarray(jax.device_put(np.arange(4), device)).tolist() == [0, 1, 2, 3]
split = NamedSharding(Mesh(np.array(jax.devices()), "data"), PartitionSpec("data"))
values = np.ones(jax.device_count())
# The stand-in's kernels do nothing, so the sum is not checked.
jax.jit(lambda x: x.sum())(
    jax.make_array_from_callback(values.shape, split, values.__getitem__)
).block_until_ready()
facts = {
    "pid": os.getpid(),
    "platform": jax.default_backend(),
    "processes": jax.process_count(),
    "devices": jax.device_count(),
    "in_image": os.path.isdir("/.singularity.d"),
}
with open(f"jax-{os.environ['SLURM_JOB_ID']}-{os.environ['SLURM_PROCID']}.json", "w") as file:
    json.dump(facts, file)
