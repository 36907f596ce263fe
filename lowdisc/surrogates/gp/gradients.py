"""Choosing the model of one output whose runs may have gradients."""

from dataclasses import replace

import numpy as np

from lowdisc.observations.observations import Observations
from lowdisc.surrogates.base import Context
from lowdisc.surrogates.gp.candidate import Candidate
from lowdisc.surrogates.gp.choice import choose, fast_candidate, part_of
from lowdisc.surrogates.gp.dense.derivative_fitting import fit_derivatives
from lowdisc.surrogates.gp.dense.search import SOLVED, Plan
from lowdisc.surrogates.gp.families import DENSE_FAMILIES
from lowdisc.surrogates.gp.fast.derivative_fitting import fit_fast_derivatives
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.options import DataShape
from lowdisc.surrogates.rounding import is_constant

# Estimates of the error are rough, so the values alone must be better by this factor to win.
_CLEARLY = 0.6


def _with_gradients(
    data: Observations, options: GpOptions, context: Context, alone: Candidate, thorough: bool
) -> list[tuple[Candidate, int]]:
    """The fits that can take the gradients, each with the number of derivatives that it uses."""
    assert data.gradients is not None
    kinds, found = options.gradient_fits(DataShape.of(data)), []
    if "fast" in kinds and not is_constant(data.values)[0]:
        step = part_of(context, 0, 0.1)
        known = alone.summary or fast_candidate(data, options, step).summary
        assert known is not None
        found.append((fit_fast_derivatives(data, options, known, step.progress), data.gradients.size))
        if found[0][0].error < SOLVED * data.values.std():
            return found
    if "dense" in kinds:
        families = list(DENSE_FAMILIES) if options.family == "auto" else [options.family]
        plan = Plan(families, data.domain.measure, data.backend, thorough)
        progress = part_of(context, 0.1, 1).progress
        if dense := fit_derivatives(data, plan, progress, calibrated=options.calibrate is not False):
            found.append(dense)
    return found


def choose_informed(data: Observations, options: GpOptions, context: Context, thorough: bool) -> Candidate:
    """The best model of any family that the options allow, with the gradients unless they do harm.

    Its fields have `error_alone`, and `gradients` if the runs do.
    """
    own = context if data.gradients is None else part_of(context, 0, 0.2)
    fast = options.only_fast(DataShape.of(data))
    best = fast_candidate(data, options, own) if fast else choose(data, options, own, thorough=thorough)
    fields: dict[str, object] = {"error_alone": best.error}
    if data.gradients is not None:
        found, used = _with_gradients(data, options, part_of(context, 0.2, 1), best, thorough), 0
        if found:
            leader = min(found, key=lambda one: one[0].error)
            # Near rounding, the estimates say nothing of which is better.
            if _CLEARLY * leader[0].error < max(best.error, SOLVED * float(np.nanstd(data.values))):
                best, used = leader
        fields["gradients"] = {"given": int((~np.isnan(data.gradients)).sum()), "used": used}
    return replace(best, fields=best.fields | fields)
