"""Surrogates: cheap models of a function, fitted to its values on a design.

>>> from lowdisc.surrogates import fit, load

The requests in `methods` can be imported without Numba or JAX, so the rest is loaded on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lowdisc.surrogates.library import fit, load

__all__ = ["fit", "load"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("lowdisc.surrogates.library"), name)
    raise AttributeError(name)
