"""ONNX files, run by ONNX Runtime, against the library's own results."""

import numpy as np
import onnx
import onnxruntime
import pytest

from lowdisc.generators import builtin
from lowdisc.observations.domain import Domain
from lowdisc.points.design import Design
from lowdisc.surrogates.common.onnx_graph import Graph
from tests.surrogates.dense import design_of, fit, points_of


def run(file, x):
    onnx.checker.check_model(file, full_check=True)
    return onnxruntime.InferenceSession(file).run(["y"], {"x": x})[0]


MEASURES = [
    {"lower": [0, -1, 2], "upper": [1, 3, 2.5]},
    {"measure": "chebyshev"},
    {"measure": "normal"},
    {"measure": "brownian", "construction": "bridge"},
]


@pytest.mark.parametrize("measure", MEASURES)
def test_the_graph_maps_points_to_the_unit_cube_as_the_domain_does(measure):
    design = Design(generator="sobol", n=8, dimension=3, **measure).resolve(builtin("sobol"))
    domain, graph = Domain.of_design(design), Graph(3)
    x = np.clip(np.random.default_rng(0).normal(0.5, 3, (500, 3)), domain.lower, domain.upper)
    assert abs(run(graph.serialize(graph.unit(domain), 3), x) - domain.to_unit(x)).max() < 2e-14


def test_arithmetic_keeps_double_precision_row_by_row():
    graph, (x, matrix) = Graph(3), np.random.default_rng(0).random((2, 3, 3))
    y = graph.each_row(graph.x, lambda row: ((row.reshape(1, 3) * 0.1) @ matrix).sum(0) / (matrix[0] - row))
    assert np.allclose(run(graph.serialize(y, 3), x), 0.1 * x @ matrix / (matrix[0] - x), 1e-14, 0)


@pytest.mark.parametrize(
    ("name", "changes", "alpha", "trend"),
    [
        ("lattice", {"n": 1024}, (1, 2, 3), False),
        ("prime lattice", MEASURES[0], (4, 2, 1), True),
        ("tent", MEASURES[2], (2, 3, 1), True),
        ("net", MEASURES[1] | {"n": 1024}, (1, 2, 3), True),
        ("net", {"transform": "tent"}, (4, 2, 4), False),
        ("interlaced net", MEASURES[3], (4, 1, 3), True),
    ],
)
def test_the_fast_familys_mean(name, changes, alpha, trend):
    design = design_of(name, **changes)
    nodes = points_of(design)
    values = np.c_[np.sin(nodes.sum(axis=1)), abs(nodes[:, 0])]
    given = {"gamma": [0.7, 0.2, 0.01], "nugget": 1e-6}
    model = fit(design=design, values=values, alpha=alpha, trend=trend, hyperparameters=given)
    x = points_of(design | {"generator": "iid", "n": 20, "interlacing": 1})
    if "measure" not in changes:
        x = np.vstack([x, nodes[:4], *model.domain.limits])
    assert np.allclose(run(model.export("onnx"), x), model.predict(x).mean, 0, 1e-8)
