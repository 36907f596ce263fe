"""Sentences on what limits an output's figures."""

from collections.abc import Sequence

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.summaries.figures import Figures
from lowdisc.summaries.response import Response
from lowdisc.surrogates.gp.unvaried import UNVARIED
from lowdisc.surrogates.model.base import Surrogate


def _unbounded(figures: Figures) -> list[str]:
    if all(np.isfinite(one).all() for one in figures.quantiles):
        return []
    return ["The runs are too few to bound a quantile that far out, so its interval ends at ±1e150."]


def on_fit(model: Surrogate) -> list[str]:
    """That of the fit's advice which bears on every figure."""
    return [one for one in model.result.get("advice") or () if UNVARIED in one]


def on_surrogate(response: Response, figures: Figures, thresholds: Sequence[float], runs: int) -> list[str]:
    """For a surrogate of so many `runs`, the failed ones included."""
    notes = _unbounded(figures)
    levels = [*thresholds, *(one.estimate for one in figures.quantiles)]
    if not response.has_variance:
        notes.append(
            f"A {response.model.method} surrogate does not say where its errors are, so the intervals allow "
            "for the worst. A gp gives shorter ones, above all in the tails."
        )
    elif response.seen is not None and (beyond := [t for t in levels if not response.has_seen(t)]):
        notes.append(
            f"All runs lie on one side of {beyond[0]:.6g}, so the surrogate extrapolates there. It cannot "
            "know of a change of behaviour that no run has met; runs near that level would check it."
        )
    if response.runs < runs:
        notes.append(
            f"{runs - response.runs} of {runs} runs failed. The surrogate fills them in from the others, "
            "which is wrong if they failed because the output is extreme there."
        )
    return notes


def on_values(values: Floats, figures: Figures) -> list[str]:
    """For values that were counted."""
    notes = _unbounded(figures)
    if failed := int(np.isnan(values).sum()):
        notes.append(
            f"{failed} of {len(values)} runs failed. The estimates leave them out, and the intervals allow "
            "for all of them at either extreme."
        )
    return notes
