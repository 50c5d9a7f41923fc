"""Joins, unless it is told to leave that to slurmjax."""

import sys

import jax

if "--implicit" not in sys.argv:
    jax.distributed.initialize()
print("trained with", jax.process_count())
