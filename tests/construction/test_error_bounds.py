"""The exactness of the search rests on its machines' error bounds. They must hold, with room to spare."""

import numpy as np
import pytest

from lowdisc.backend import get_backend
from lowdisc.common.gf2 import smallest_irreducible
from lowdisc.construction.arithmetic.correlation import SeveralAxes
from lowdisc.construction.arithmetic.fixed_point import FixedPointMachine
from lowdisc.construction.arithmetic.floats import FloatMachine
from lowdisc.construction.arithmetic.folding import Channels, Folding, Piece
from lowdisc.construction.arithmetic.machine import Workspace
from lowdisc.construction.criteria.choice import make_criterion
from lowdisc.construction.groups import Axis, GroupLevel, IntegerGroup, PolynomialGroup
from lowdisc.spaces.requests import GeneratorRequest
from tests.construction import oracle
from tests.construction.oracle import build, power_law

POD = {"type": "pod", "gamma": {"scale": 0.1, "decay": 3}, "order": {"factorial_power": 1}}
SPOD = POD | {"type": "spod", "gamma": [[0.5 / j**5, 0.3 / j**10] for j in range(1, 41)]}
CASES = {
    "bundled": {"n": 1 << 16, "dimension": 8, "weights": power_law(2)},
    "all in the head": {"n": 256, "dimension": 8, "weights": power_law(1)},
    "bundled, smooth": {"n": 1 << 14, "dimension": 8, "alpha": 3, "weights": power_law(0)},
    "padded prime": {"n": 20_483, "dimension": 30, "alpha": 4, "weights": POD},
    "composite": {"n": 30_030, "dimension": 6, "alpha": 2, "weights": POD},
    "updates that stall": {"n": 4096, "dimension": 300, "weights": power_law(8)},
    "heavy weights": {"n": 4099, "dimension": 60, "weights": power_law(0)},
    "approximation": {"n": 1 << 14, "dimension": 6, "weights": POD, "criterion": "approximation"},
    "looking ahead": {"n": 1024, "dimension": 40, "weights": SPOD},
    "few values": {"n": 1 << 15, "dimension": 6, "weights": power_law(12), "kind": "polynomial_lattice"},
}


def workspace(backend, fields, z):
    request = GeneratorRequest(**fields)
    if request.kind == "lattice":
        group = IntegerGroup(backend, request.n)
    else:
        group = PolynomialGroup(backend, smallest_irreducible(request.n.bit_length() - 1))
    return Workspace(group, make_criterion(request.setting()), lambda: None, components=list(z))


def scanned(space, machine, target):
    machine.catch_up()
    scan = machine.scan(target)
    scores = scan.correlator.scores[scan.correlator.top :][: len(space.group.candidates)]
    return scan.constants + scan.weight * space.group.backend.to_host(scores), scan.errors


@pytest.mark.parametrize("case", CASES)
def test_bounds_hold_five_times_over(backend, case):
    space = workspace(backend, CASES[case], build(**CASES[case]).z[:-1])
    fast, exact, finer = FloatMachine(space), FixedPointMachine(space, 4), FixedPointMachine(space, 7)
    rough, rough_error = scanned(space, fast, 0)
    fine, fine_error = scanned(space, exact, 1e-6 * rough_error)
    truth, _ = scanned(space, finer, 1e-14 * rough_error)
    # Coefficients are rounded, which moves every value by a relative 1e-16 a step.
    room = 1e-13 * truth
    assert np.all(abs(rough - truth) <= rough_error / 5 + room)
    assert np.all(abs(fine - truth) <= fine_error / 5 + room)
    assert fine_error < 1e-5 * rough_error
    for place in [*np.argsort(truth)[:8], *range(0, len(truth), len(truth) // 4)]:
        for machine in (fast, exact):
            value, error = machine.score(int(space.group.candidates[place]))
            assert abs(value - truth[place]) <= error / 5 + room[place]


@pytest.mark.parametrize("fields", [{"n": 4096}, {"n": 2027, "criterion": "approximation"}, {"n": 2310}])
def test_a_scan_of_the_change_keeps_its_bound(backend, fields):
    fields = fields | {"dimension": 12, "alpha": 3, "weights": power_law(8)}
    *first, last = build(**fields).z[:-1]
    space = workspace(backend, fields, first)
    machine = FixedPointMachine(space, 6)
    before, full_error = scanned(space, machine, 1e-24)
    space.components.append(last)
    found, error = scanned(space, machine, 1e-16)
    truth, _ = scanned(space, FixedPointMachine(space, 7), 1e-30)
    assert full_error < error < 1e-16
    assert error < abs(truth - before).max() / 1000
    assert np.all(abs(found - truth) <= error / 5 + 1e-13 * truth)


@pytest.mark.parametrize("limbs", [2, 3])
@pytest.mark.parametrize(
    "weights",
    [
        SPOD,
        SPOD | {"gamma": SPOD["gamma"][::-1]},
        SPOD | {"gamma": [[1e-3 / j**4, 0.1 * (j % 7 == 0), 1e-9] for j in range(1, 41)]},
        POD | {"gamma": {"scale": 1e-10, "decay": 1}},
    ],
)
def test_a_state_that_looks_ahead_agrees_with_one_by_order(monkeypatch, weights, limbs):
    monkeypatch.setattr("lowdisc.construction.criteria.recurrence._INSTRUCTIONS", 1)  # Several batches.
    fields = {"n": 509, "dimension": 40, "alpha": 4, "weights": weights}
    ahead, by_order = (workspace(get_backend(), fields, []) for _ in range(2))
    by_order.recurrence._may_look_ahead = False
    rough, exact = FixedPointMachine(ahead, limbs), FixedPointMachine(by_order, 6)
    for z in build(**fields).z:
        for machine in (rough, exact):
            machine.catch_up()
        (value, error), (truth, _) = rough.score(z), exact.score(z)
        assert rough.step.log_size == pytest.approx(exact.step.log_size, abs=1e-13)
        assert abs(value - truth) <= error / 5 + 1e-13 * truth
        ahead.components.append(z)
        by_order.components.append(z)


@pytest.mark.parametrize("n", [1 << 15, 20_483])
def test_a_long_fixed_point_scan_against_the_definition(backend, n):
    weights, z = {"type": "product", "gamma": [0.7, 0.2, 0.1]}, [1, 7561]
    space = workspace(backend, {"n": n, "dimension": 3, "alpha": 4, "weights": weights}, z)
    machine = FixedPointMachine(space, 7)
    values, _ = scanned(space, machine, 1e-40)
    rule, scale = oracle.LatticeRule(n, alpha=4), np.exp(machine.step.log_size + machine.step.log_weight) / n
    for place in (values.argmin(), 0, len(values) - 1):
        exact = oracle.increment(rule, weights, [*z, int(space.group.candidates[place])])
        assert scale * values[place] == pytest.approx(float(exact), rel=1e-12, abs=0)


@pytest.mark.parametrize("shape", [(1,), (2,), (16,), (90,), (1280,), (1229,), (8192,), (2, 4, 227), (2, 6)])
def test_correlations(backend, shape):
    table, signal = np.random.default_rng(0).normal(size=(2, *shape))
    axes = tuple(range(len(shape)))
    expected = [3 * (np.roll(table, [-i for i in at], axes) * signal).sum() for at in np.ndindex(shape)]
    level = GroupLevel(
        points=0, first=0, axes=tuple(Axis(1, order) for order in shape), multiplicity=3, offset=0
    )
    pieces = [Piece(level, depth=1, slot=0)]
    method = SeveralAxes(backend, pieces) if len(shape) > 1 else Folding(backend, pieces, 0.0)
    table, signal, out = (
        Channels(backend.xp.asarray(np.append(array, [0.0] * 8)), 0, 1) for array in (table, signal, table)
    )
    method.load(table)
    for launch in method.prepare(signal, out, np.array([[0.0, 0, 0, 1]])):
        launch()
    np.testing.assert_allclose(backend.to_host(out.array)[: level.size], expected, atol=1e-11)
