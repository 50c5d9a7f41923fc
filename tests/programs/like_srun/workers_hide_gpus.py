"""Starts one worker that hides the GPUs from itself, and one that does not."""

import multiprocessing as mp
import os


def work(hide):
    if hide:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        # Only the stand-in GPUs need this. The check is how JAX finds that it has no GPU.
        del os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"]
    import jax

    print(f"worker hide={hide}", jax.devices(), flush=True)


if __name__ == "__main__":
    import jax

    print("main", jax.local_devices(), jax.device_count())
    for hide in 1, 0:
        p = mp.get_context("spawn").Process(target=work, args=[hide])
        p.start()
        p.join()
        print("exit", p.exitcode)
