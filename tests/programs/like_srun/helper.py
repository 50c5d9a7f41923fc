import jax

print("helper on", jax.default_backend(), "with", jax.process_count())
