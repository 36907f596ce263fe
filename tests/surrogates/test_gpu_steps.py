"""What the fast Gaussian process asks of a GPU, whose time for a step is in its calls and waits."""

import numpy as np
import pytest

from lowdisc.generators import builtin
from lowdisc.model import no_progress
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.gp.fast.likelihood import Fixed, Objective, Parameters
from lowdisc.surrogates.spectral.groups import group_of
from tests.backend.simulated import Simulated, counting


def objective_on(backend, generator, dimension, fixed):
    design = Design(generator=generator, n=1024, dimension=dimension, seed=1)
    group = group_of(PointSet(builtin(generator), design, backend))
    values = group.backend.xp.asarray(np.random.default_rng(0).normal(size=(2, group.n)))
    return Objective(group, group.forward(values), fixed, no_progress)


@pytest.mark.parametrize(("generator", "dimension", "calls"), [("lattice", 100, 27), ("sobol", 3, 35)])
@pytest.mark.parametrize("fixed", [Fixed(), Fixed(loss="gcv"), Fixed(scale=2.0), Fixed(nugget=0.1)])
def test_a_likelihood_step_takes_one_synchronisation_and_no_upload(generator, dimension, calls, fixed):
    def step(objective, weight, curvature):
        gamma = weight / np.arange(1.0, dimension + 1) ** 2
        return np.hstack(objective.evaluate(Parameters(np.full(dimension, 2), gamma, -3.0), curvature))

    gpu, cpu = (objective_on(on, generator, dimension, fixed) for on in (Simulated(lanes=3), None))
    step(gpu, 0.1, False)  # The design's tables go to the device once.
    for weight, curvature in [(0.2, True), (0.3, False)]:
        with counting() as counts:
            found = step(gpu, weight, curvature)
        assert (counts.synchronisations, counts.uploads) == (1, 0), counts.places
        np.testing.assert_allclose(found, step(cpu, weight, curvature), rtol=1e-7, atol=1e-12)
    assert counts.calls <= calls
