#!/bin/bash
#SBATCH --job-name=slurmjax
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=8
#SBATCH --cpus-per-task=1
#SBATCH --gpus-per-node=2
#SBATCH --array=0-1
#SBATCH --open-mode=append

# Quoted $NAME and %{name} are for the entrypoint, which fills them in on each rank.
# shellcheck disable=SC1003,SC1090,SC1091,SC2016,SC2088,SC2153,SC2154,SC2317,SC2329
job() {
  slurmjax_set nodes=1 tasks_per_node=8 gpus_per_task=1 cpus_per_task=1 tasks_per_gpu=4 \
    accelerator=cuda
  slurmjax_set join=never preflight=quick coordinator_timeout=300 hang_after=1800 \
    hang_action=report
  slurmjax_set depends_on=node_count
  slurmjax_begin

  slurmjax_enter . slurmjax-runs

  # Set in this order on each rank, inside the container, so that it beats what the image sets.
  slurmjax_env JAX_PLATFORMS=cuda,cpu
  slurmjax_env JAX_LOCAL_DEVICE_IDS='%{local_device_ids}'
  slurmjax_env XLA_PYTHON_CLIENT_MEM_FRACTION=0.188
  slurmjax_env XLA_CLIENT_MEM_FRACTION='%{unset}'
  slurmjax_env NCCL_DEBUG='${NCCL_DEBUG:-WARN}'
  slurmjax_env CUDA_DEVICE_ORDER='${CUDA_DEVICE_ORDER:-PCI_BUS_ID}'
  slurmjax_env TF_FORCE_GPU_ALLOW_GROWTH='${TF_FORCE_GPU_ALLOW_GROWTH:-true}'
  slurmjax_env PYTHONUNBUFFERED='${PYTHONUNBUFFERED:-1}'

  slurmjax_sweep seed 0 1 2 3 4 5 6 7 8 9
  slurmjax_command python train.py '--seed=%{seed}'
  slurmjax_launch srun \
    --nodes="$sj_nodes" --ntasks="$sj_ranks" --ntasks-per-node=8 \
    --cpus-per-task="$sj_cpus_per_task" --distribution=plane=8 --export=ALL \
    --kill-on-bad-exit=0 --wait=0 --input=0 --label \
    python3 "$sj_entrypoint"

  slurmjax_finish
}

trap 'echo "slurmjax: this script lacks its helpers and entrypoint. Render it without --brief." >&2; exit 2' EXIT
# ---- slurmjax: helpers and entrypoint follow; there is nothing to edit below this line ----
