"""Surrogates: cheap models of a function, fitted to its values on a design.

>>> from lowdisc.surrogates import fit, load

The requests in `methods` can be imported without Numba or JAX, so the rest is loaded on first use.
"""

from typing import TYPE_CHECKING

from lowdisc.common.lazy import lazy_names

if TYPE_CHECKING:
    from lowdisc.surrogates.fitting import fit, load

__all__ = ["fit", "load"]
__getattr__ = lazy_names(__name__, dict.fromkeys(__all__, "fitting"))
