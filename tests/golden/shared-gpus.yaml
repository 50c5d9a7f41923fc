tasks_per_node: 8
gpus_per_node: 2
join: never
sweep:
  seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
command: python train.py --seed=%{seed}
