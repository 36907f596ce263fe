"""A user's function together with its derivatives, evaluated as one function with more columns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.values import unmasked


def joined_function(function: Callable[[Any], Any], gradients: Any) -> Callable[[Floats], Floats]:
    """What gives the values, and then each output's derivatives, side by side.

    `gradients` is another function of the points, or True if `function` returns the pair of both.
    """

    def joined(x: Floats) -> Floats:
        # A function may change its argument.
        pair = function(x) if gradients is True else (function(x.copy()), gradients(x))
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InvalidRequest(
                "gradients: with True, the function must return the pair (values, gradients)"
            )
        values, slopes = (np.atleast_1d(np.asarray(unmasked(part), float)) for part in pair)
        count, dimension = x.shape
        fits = len(values) == len(slopes) == count and slopes.size == values.size * dimension
        if not fits or (slopes.ndim == 3 and slopes.shape[2] != dimension):
            raise InvalidRequest(
                f"gradients: for {count} points the values have the shape {values.shape} and the gradients "
                f"{slopes.shape}, not ({count}[, outputs]) and ({count}[, outputs], {dimension})"
            )
        return np.hstack([values.reshape(count, -1), slopes.reshape(count, -1)])

    return joined


def split_columns(found: Floats, dimension: int) -> dict[str, Floats]:
    """A request's `values` and `gradients`, from what a `joined_function` gave."""
    outputs = found.shape[-1] // (1 + dimension)
    return {"values": found[..., :outputs], "gradients": found[..., outputs:]}
