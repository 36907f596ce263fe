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
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.options import DataShape

# Estimates of the error are rough, so the values alone must be better by this factor to win.
_CLEARLY = 0.6


def choose_informed(data: Observations, options: GpOptions, context: Context, thorough: bool) -> Candidate:
    """The best model of any family that the options allow, with the gradients unless they do harm.

    Its fields have `error_alone`, and `gradients` if the runs do.
    """
    own = context if data.gradients is None else part_of(context, 0, 0.2)
    fast = options.only_fast(DataShape.of(data))
    best = fast_candidate(data, options, own) if fast else choose(data, options, own, thorough=thorough)
    fields: dict[str, object] = {"error_alone": best.error}
    if data.gradients is not None:
        families = list(DENSE_FAMILIES) if options.family == "auto" else [options.family]
        plan = Plan(families, data.domain.measure, data.backend, thorough)
        progress, used = part_of(context, 0.2, 1).progress, 0
        found = fit_derivatives(data, plan, progress, calibrated=options.calibrate is not False)
        if found and _CLEARLY * found[0].error < max(best.error, 10 * SOLVED * np.nanstd(data.values)):
            best, used = found
        fields["gradients"] = {"given": int((~np.isnan(data.gradients)).sum()), "used": used}
    return replace(best, fields=best.fields | fields)
