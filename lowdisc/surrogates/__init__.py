"""Surrogates: cheap models of a function, fitted to its values on a design or at any points.

`fitting.fit` goes through `workflow.arguments`, which calls a user's function, to
`workflow.steps.fit_request`, where a worker starts. Each method has its options, a request that adds the
runs to them, and a subclass of `model.base.Surrogate`.

The options and requests can be imported without Numba, so the rest is loaded on first use.
"""

from typing import TYPE_CHECKING

from lowdisc.common.lazy import lazy_names

if TYPE_CHECKING:
    from lowdisc.surrogates.fitting import fit
    from lowdisc.surrogates.loading import load

__all__ = ["fit", "load"]
__getattr__ = lazy_names(__name__, {"fit": "fitting", "load": "loading"})
