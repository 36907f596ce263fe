"""The JAX device that goes with a backend. Importing this module imports JAX."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

from lowdisc.backend.base import Backend
from lowdisc.errors import Unavailable

# JAX reads this when it first opens a GPU, and would otherwise take three quarters of it from CuPy.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def compiler_options(backend: Backend) -> dict[str, Any]:
    """For `jax.jit`, so that a run can be repeated: a GPU's kernels are otherwise chosen by timing them."""
    return {"xla_gpu_exclude_nondeterministic_ops": True} if backend.name == "gpu" else {}


@contextmanager
def on_device(backend: Backend) -> Iterator[None]:
    """Within this context JAX computes on the backend's device, in the full precision of each array."""
    try:
        device = jax.devices(backend.name)[0]
    except RuntimeError as error:
        raise Unavailable(
            f"device: JAX cannot use the {backend.name} here ({error}); "
            "install the `gpu` extra, or ask for `cpu`"
        ) from None
    with jax.default_device(device), jax.enable_x64(True), jax.default_matmul_precision("highest"):
        yield
