import sys


def initialize() -> None:
    """JAX calls this just before it makes its first backend."""
    module = sys.modules.get("slurmjax_entrypoint.program.member")
    if module and module.current:
        module.current.first_use()
