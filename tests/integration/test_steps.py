"""The steps by which an integral of given values converged."""

import pytest

from lowdisc import Design, integrate
from lowdisc.common.validation import parse
from lowdisc.integration.convergence import steps_of
from lowdisc.integration.integrate import compute
from lowdisc.integration.requests import IntegralRequest
from lowdisc.observations.samples import Local

BASE = {"generator": "lattice2", "n": 64, "dimension": 2, "seed": 3, "replications": 4}


def values_on(design):
    return Design(**design).points().prod(axis=-1)


def earlier_results(design, **options):
    request, earlier = parse(IntegralRequest, {"design": design, "values": values_on(design), **options}), []
    compute(request, Local(), earlier=earlier)
    return earlier


@pytest.mark.parametrize("change", [{}, {"order": "gray"}, {"generator": "halton", "n": 50}])
def test_a_step_is_the_integral_of_a_smaller_design(change):
    smaller = [BASE | change | {"n": n} for n in (16, 32)]
    expected = [integrate(values_on(design), design=design) for design in smaller]
    assert steps_of(earlier_results(BASE | change)) == steps_of(expected)


@pytest.mark.parametrize("change", [{"order": "linear"}, {"generator": "latin"}, {"n": 128, "start": 64}])
def test_first_rows_that_are_no_smaller_design_give_no_step(change):
    assert earlier_results(BASE | change) == []


def test_the_steps_of_a_large_integral_end_early():
    assert earlier_results(BASE | {"n": 1 << 16})[-1].evaluations == 1 << 16
