"""Takes the GPU of its local rank, as many scripts do."""

import os

os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("SLURM_LOCALID") or os.environ["SLURMJAX_LOCAL_RANK"]
import jax

jax.distributed.initialize(local_device_ids=[0])
print(jax.local_devices(), jax.device_count())
