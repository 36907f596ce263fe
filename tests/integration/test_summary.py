"""The streamed statistics against their definitions, however the values are cut."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lowdisc.generators import builtin
from lowdisc.integration.estimation.accumulator import Accumulator, Batch
from lowdisc.integration.statistics.sample import TAIL_SIZE, sample_size
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet


def streamed(backend, values, jacobian, slices, rows):
    summary, xp = None, backend.xp
    for start, end in slices:
        design = Design(generator="iid", n=end, start=start, dimension=1, seed=0, replications=len(values))
        accumulator = Accumulator(PointSet(builtin("iid"), design, backend), summary, keep_terms=False)
        for r in range(len(values)):
            for row in range(start, end, rows):
                place = (slice(r, r + 1), slice(row, min(row + rows, end)))
                weights = None if jacobian is None else xp.asarray(jacobian[place])
                accumulator.add(Batch(r, row - start, xp.asarray(values[place]), weights))
        summary = accumulator.finish()
    return summary


@pytest.mark.parametrize(("slices", "rows"), [([(0, 700)], 700), ([(0, 64), (64, 128), (128, 700)], 45)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("outputs", [1, 3, 40])
def test_the_statistics_are_those_of_all_the_values(backend, slices, rows, weighted, outputs):
    rng = np.random.default_rng(outputs)
    values = rng.standard_t(2, (3, 700, outputs))
    values[..., -1] = values[..., -1].clip(-1, 30)  # With ties.
    jacobian = rng.uniform(0, 3, (3, 700)) if weighted else None
    weights = jacobian[..., None] if weighted else 1
    found = streamed(backend, values, jacobian, slices, rows)

    terms, flat = values * weights, values.reshape(-1, outputs)
    blocks = np.split(terms, [16, 32, 64, 128, 256, 512], axis=1)
    assert_allclose(found.block_sums, [block.sum(axis=1) for block in blocks], atol=1e-11)
    assert_allclose(found.scatter, terms.std(axis=(0, 1)) * 2100**0.5)
    assert_array_equal(found.extremes, [flat.min(axis=0), flat.max(axis=0)])
    assert_array_equal(found.ties, [(flat == end).sum(axis=0) for end in found.extremes])
    assert_array_equal(found.centre, np.quantile(values[0, :32], 0.5, axis=0, method="lower"))
    deviations = (np.abs(values - found.centre) * weights).reshape(-1, outputs)
    assert_array_equal(np.sort(found.tail), np.sort(deviations.T)[:, -TAIL_SIZE:])
    sample = values[:, : -(-sample_size(outputs) // 3)].reshape(-1, outputs)
    assert_array_equal(np.sort(found.sample), np.sort(sample.T))
