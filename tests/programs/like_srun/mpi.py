import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
print("rank", world.rank, "of", world.size, "sum", world.allreduce(world.rank + 1))
if "--jax" in sys.argv:
    import jax

    jax.distributed.initialize(cluster_detection_method="mpi4py")
    print("process", jax.process_index(), "of", jax.process_count())
