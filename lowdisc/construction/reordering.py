"""Constructing for `learned` weights, whose inputs are in no order of importance.

CBC gives the first coordinates the best components. So it runs on the inputs in order of falling weight, and
its components then go back to the user's own order.
"""

import numpy as np

from lowdisc.construction.evaluation import run_evaluation
from lowdisc.construction.plan import plan_construction, plan_evaluation
from lowdisc.construction.searches import run_construction
from lowdisc.generators import AnyGenerator, DigitalNet, Lattice, PolynomialLattice
from lowdisc.model import Checkpoints, Progress, part_of
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest
from lowdisc.spaces.weights import Learned

# The share of the progress that is left for evaluating the result in the user's order.
_LAST = 0.1


def construct_by_importance(
    request: GeneratorRequest,
    weights: Learned,
    base: AnyGenerator | None,
    progress: Progress,
    checkpoints: Checkpoints,
) -> Lattice | PolynomialLattice | DigitalNet:
    """The coordinates of `base` keep their places and their components."""
    gamma, kept = np.array(weights.known_gamma()), base.dimension if base else 0
    order = np.append(np.arange(kept), kept + np.argsort(-gamma[kept:], kind="stable"))[: len(gamma)]
    in_order = request.model_copy(update={"weights": Learned(gamma=gamma[order].tolist())})
    plan = plan_construction(in_order, base)
    rule = run_construction(in_order, plan, base, part_of(progress, 0, 1 - _LAST), checkpoints)

    places = np.argsort(order)
    if isinstance(rule, DigitalNet):
        rule = rule.model_copy(update={"matrices": tuple(rule.matrices[place] for place in places)})
    else:  # An interlaced rule has several components for each input.
        z = np.reshape(rule.z, (len(places), -1))[places].ravel()
        rule = rule.model_copy(update={"z": tuple(z.tolist())})
    shared = ("weights", "space", "alpha", "criterion", "anchor", "orders", "device")
    again = EvaluateRequest(**{name: getattr(request, name) for name in shared})
    found = run_evaluation(plan_evaluation(again, rule), part_of(progress, 1 - _LAST, 1))
    return rule.model_copy(
        update={"request": request, "criterion_by_dimension": found.criterion_by_dimension}
    )
