import pytest

from lowdisc.backend.cpu import Cpu
from lowdisc.generators import builtin
from lowdisc.points import batches
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet


@pytest.mark.parametrize(("result_bytes", "most"), [(0, 64), (1 << 19, 4), (1 << 30, 1)])
def test_a_sweep_holds_fewer_results_the_larger_they_are(monkeypatch, result_bytes, most):
    monkeypatch.setattr(batches, "_WAVE_SECONDS", float("inf"))
    points = PointSet(builtin("iid"), Design(generator="iid", n=256, dimension=1, seed=0), Cpu(1))
    visited = []
    results = batches.sweep(points, 1, visited.append, result_bytes=result_bytes)
    held = [len(visited) - taken for taken, _ in enumerate(results)]
    assert (len(held), max(held)) == (256, most)
