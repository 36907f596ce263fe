"""The checks around a user's function. The client makes them too, so this loads no Numba."""

from collections.abc import Mapping
from typing import Any

from lowdisc.errors import InvalidRequest
from lowdisc.observations.upload import MAX_MAGNITUDE
from lowdisc.observations.values import as_numbers, unmasked


def refuse_points(fields: Mapping[str, Any]) -> None:
    if fields.get("x") is not None:
        raise InvalidRequest("x: a function is evaluated at the design's own points; leave x out")


def checked_values(returned: Any, x: Any, xp: Any, failed_runs: bool = False) -> Any:
    """What a user's function returned for the rows `x`, in the shape (rows, outputs).

    With `failed_runs`, None, NaN and masked entries are allowed, and become NaN.
    """
    if failed_runs and (isinstance(returned, list | tuple) or getattr(returned, "dtype", None) == "O"):
        returned = as_numbers(returned, missing=True)
    values = xp.asarray(unmasked(returned))
    if values.dtype.kind not in "fiub" or values.shape[:1] != (len(x),) or values.ndim > 2 or not values.size:
        raise InvalidRequest(
            f"values: for points of shape {x.shape} the function must return real numbers of shape "
            f"({len(x)},) or ({len(x)}, outputs), not {values.dtype} of shape {values.shape}"
        )
    values = values.astype(float, copy=False).reshape(len(x), -1)
    if values.min() >= -MAX_MAGNITUDE and values.max() <= MAX_MAGNITUDE:
        return values
    bad = xp.abs(values) > MAX_MAGNITUDE if failed_runs else ~(xp.abs(values) <= MAX_MAGNITUDE)
    if bad.any():
        row = int(bad.any(axis=1).argmax())
        raise InvalidRequest(
            f"values: at row {row}, the point {x[row]}, the function is {values[row]}, "
            f"but it must be finite and within ±{MAX_MAGNITUDE:g}"
        )
    return values
