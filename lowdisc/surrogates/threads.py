"""BLAS keeps its own threads spinning after a call, which halves the speed of the kernels that follow."""

from collections.abc import Iterator
from contextlib import contextmanager

from lowdisc.backend.dense import blas_threads


@contextmanager
def serial_blas() -> Iterator[None]:
    """A context, or a decorator, within which BLAS has one thread."""
    with blas_threads():
        yield
