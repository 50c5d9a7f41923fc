env:
  NCCL_NET_PLUGIN: "%{unset}"
  XLA_FLAGS: "%{unset}"
xla_flags:
  xla_gpu_autotune_level: 0
command: python train.py
